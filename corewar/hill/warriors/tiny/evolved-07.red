;name Evolved 7
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 0 processes and bombs 2 cells per 100 cycles.
;assert CORESIZE == 800
ORG 1
DAT.I >7, #9
ADD.AB #196, $3
JMZ.F $-1, @2
SPL.I #0, >-7
MOV.I $-32, <0
MOV.I $-5, <-1
DJN.F $-2, {-140
END
