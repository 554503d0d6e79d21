;name Evolved 10
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 18 processes and bombs 54 cells per 100 cycles.
;assert CORESIZE == 800
ORG 1
DAT.I <1, <6
SPL.I #344, #0
MOV.I *-2, }0
ADD.A #-145, $-1
DJN.B $-2, }-4
MOV.I >166, >360
ADD.F $-10, $-1
END
