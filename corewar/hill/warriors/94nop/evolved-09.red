;name Evolved 9
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 0 processes and bombs 128 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 1
MOV.I {-1367, }980
MOV.I <2, {-1
ADD.F $-2, $-1
DJN.F $-2, <3770
END
