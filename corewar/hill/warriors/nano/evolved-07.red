;name Evolved 7
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 32 processes and bombs 82 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, *0
MOV.I >40, {-5
MOV.I $-4, {-29
MOV.I >4, <27
SPL.I $-2, }-1
END
