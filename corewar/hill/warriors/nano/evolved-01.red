;name Evolved 1
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 45 processes and bombs 42 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I $1, <31
SPL.I $1, >17
SPL.I @0, <21
MOV.I }-1, >-1
DJN.F $-1, <-5
END
