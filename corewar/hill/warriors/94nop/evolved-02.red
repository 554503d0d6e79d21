;name Evolved 2
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 52 processes and bombs 26 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 0
SPL.I $1, }1770
SPL.I $1, <3873
MOV.I $-1, #0
MOV.I <1, {1
SPL.I $-1990, $11
SPL.I @0, $2985
MOV.I }-1, >-1
SPL.I @0, <2497
MOV.I }-1, >-1
SPL.I @0, $-1930
MOV.I }-1, >-1
MOV.I #-3, >-1914
MOV.I {-3, {1
DJN.A $3131, <-3824
DJN.F $-7, }-5
END
