;name Evolved 2
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 70 processes and bombs 20 cells per 100 cycles.
;assert CORESIZE == 800
ORG 0
ADD.F $15, $12
SNE.I *13, @11
DJN.F $-2, <-14
SPL.I $1, }177
SPL.I $1, <-154
SPL.I $1, >-177
MOV.I <1, {1
SPL.I $162, $9
SPL.I @0, >-116
MOV.I }-1, >-1
SPL.I @0, {307
MOV.I }-1, >-1
MOV.I #212, }199
MOV.I #-300, <-1
MOV.I #1, <-1
DAT.I #9, #9
END
