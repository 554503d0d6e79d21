;name Evolved 2
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 20 processes and bombs 88 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, #11
MOV.I >32, {-6
MOV.I >-24, {0
DJN.F $-1, >-3
END
