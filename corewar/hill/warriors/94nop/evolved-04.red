;name Evolved 4
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 6 processes and bombs 94 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 2
DAT.I #3740, #-2749
DAT.I {1, <-337
SPL.I #0, #7
MOV.I $2, >-3
DJN.F $-1, >-4
DAT.I >12, #12
END
