;name Evolved 5
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 20 processes and bombs 62 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, #16
MOV.I $0, >-1
MOV.I *4, {-4
DJN.B $-1, {19
END
