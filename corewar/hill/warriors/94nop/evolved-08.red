;name Evolved 8
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 0 processes and bombs 0 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 0
ADD.F $8, $3
SNE.I *2, @2
DJN.B $-2, #-2679
SPL.I #-3050, }3
MOV.I $3, >-1
MOV.I $2, >-2
DJN.B $-2, {-2
DAT.I }1, >12
DAT.I #2724, #11
END
