;name Evolved 8
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 4 processes and bombs 2 cells per 100 cycles.
;assert CORESIZE == 800
ORG 0
SPL.I @0, $194
MOV.I }-1, >-1
ADD.F $8, $4
SNE.I }3, >3
DJN.B $-2, #100
SPL.I #0, #-392
MOV.I @0, <7
MOV.I $4, <-1
DJN.F $-2, <181
DAT.I <1, {102
DAT.I #-14, #-14
DAT.I }-313, {23
END
