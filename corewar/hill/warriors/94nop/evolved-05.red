;name Evolved 5
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 6 processes and bombs 94 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 1
DAT.I #1227, #2009
SPL.I #41, #2558
MOV.I $5, >-2
MOV.I $4, >-3
MOV.I $3, >-4
MOV.I @-2, >-5
DJN.F $-4, }-6
DAT.I #-1, <8
END
