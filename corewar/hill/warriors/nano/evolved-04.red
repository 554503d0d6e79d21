;name Evolved 4
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 22 processes and bombs 75 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, @0
MOV.I {2, {-4
MOV.I >-20, {21
MOV.I $-26, {0
MOV.I }-27, {-1
END
