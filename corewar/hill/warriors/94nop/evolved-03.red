;name Evolved 3
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 0 processes and bombs 0 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 2
DAT.I #3153, #3142
DAT.I {3, #-1495
ADD.F $8, $-2
SNE.I *-3, >-3
DJN.B $-2, #1914
SPL.I #0, >-666
MOV.I $3, >-6
MOV.I $2, >-7
DJN.F $-2, <-684
DAT.I }-2604, #1978
DAT.I #14, #13
END
