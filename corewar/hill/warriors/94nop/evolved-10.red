;name Evolved 10
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 6 processes and bombs 49 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 0
SPL.I #3745, }-1524
MOV.I $2, >-3
JMP.A $-1, }-2215
DAT.I {1, #9
END
