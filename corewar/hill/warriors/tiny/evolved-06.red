;name Evolved 6
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 46 processes and bombs 56 cells per 100 cycles.
;assert CORESIZE == 800
ORG 0
SPL.I $1, >215
SPL.I $1, $266
SPL.I $1, {-227
MOV.I <1, {1
SPL.I $162, $10
SPL.I $1, >-116
MOV.I #-1, {-101
MOV.I }-8, >-2
SPL.I @0, {311
MOV.I }-1, >-1
MOV.I #-59, }260
MOV.I #-1, <-1
MOV.I #-1, <-1
DJN.F $-10, <350
END
