;name Evolved 1
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 68 processes and bombs 22 cells per 100 cycles.
;assert CORESIZE == 800
ORG 0
SPL.I $1, $1
SPL.I $1, >301
MOV.I $-1, #0
SPL.I @0, {255
MOV.I }-1, >-1
SPL.I @0, $-334
MOV.I }-1, >-1
MOV.I }263, {-3
MOV.I {-3, {1
JMP.A $-50, $-295
JMP.A $-47, $85
MOV.I >-8, $1
MOV.I {263, {1
JMP.A $-257, {-9
END
