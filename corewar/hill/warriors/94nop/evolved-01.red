;name Evolved 1
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 60 processes and bombs 25 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 0
MOV.I $2, >-2
SPL.I $1, }-1161
MOV.I $-1, #0
MOV.I $-1, #0
MOV.I $-1, #0
SPL.I @0, <-354
MOV.I }-1, >-1
SPL.I @0, <1670
MOV.I }-1, >-1
SPL.I @0, }3268
MOV.I }-1, >-1
MOV.I #-2, >-1080
MOV.I $1, <2449
MOV.I {-4, {1
JMZ.A $-1790, *368
END
