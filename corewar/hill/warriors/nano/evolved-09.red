;name Evolved 9
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 22 processes and bombs 65 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, @0
MOV.I {1, {-5
MOV.I >39, {19
MOV.I {-7, {1
JMZ.F $-36, <28
END
