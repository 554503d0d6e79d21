;name Evolved 4
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 18 processes and bombs 86 cells per 100 cycles.
;assert CORESIZE == 800
ORG 2
DAT.I #43, #398
DAT.I {17, #-223
SPL.I #353, {-253
MOV.I $-2, }-3
DJN.F $-1, }-4
END
