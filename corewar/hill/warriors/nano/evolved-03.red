;name Evolved 3
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 20 processes and bombs 92 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I #0, *0
MOV.I $-2, {-8
MOV.I }0, {-26
MOV.I }30, {28
DJN.F $-2, >27
END
