;name Evolved 6
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 20 processes and bombs 52 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, {-21
MOV.I #15, }3
MOV.I #1, >-20
MOV.I #-5, >-17
MOV.I #1, >-10
END
