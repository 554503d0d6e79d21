;name Evolved 3
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 0 processes and bombs 36 cells per 100 cycles.
;assert CORESIZE == 800
ORG 1
DAT.I #-325, #-331
ADD.F $8, $-1
SNE.I *-2, @-2
DJN.F $-2, <285
SPL.I #-67, >-354
MOV.I $4, >-5
MOV.I $3, >-6
MOV.I >1, >-7
JMP.F $-3, >-8
DAT.I #11, #11
SPL.I #1, $1
END
