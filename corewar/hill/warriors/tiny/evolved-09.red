;name Evolved 9
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 18 processes and bombs 50 cells per 100 cycles.
;assert CORESIZE == 800
ORG 2
DAT.I <-365, }358
DAT.I #1, <-79
SPL.I #-334, #1
MOV.I *-3, $77
ADD.AB #-341, $-1
DJN.F $-2, }-3
END
