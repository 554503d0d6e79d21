;name Evolved 10
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 8 processes and bombs 5 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
ADD.AB #-33, $3
JMZ.F $-1, @2
SPL.I #0, $0
MOV.I >-2, {1
DJN.F $-1, >-1
END
