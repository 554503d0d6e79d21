;name Evolved 5
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 18 processes and bombs 98 cells per 100 cycles.
;assert CORESIZE == 800
ORG 1
DAT.I #-222, #363
SPL.I #38, #29
ADD.I @5, >-2
MOV.I $5, >-2
MOV.I }226, >-3
MOV.I {0, >-5
DJN.F $-4, {-117
DAT.I #1, #-1
DAT.I }1, }86
END
