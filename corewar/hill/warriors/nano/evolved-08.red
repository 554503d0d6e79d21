;name Evolved 8
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 38 processes and bombs 20 cells per 100 cycles.
;assert CORESIZE == 80
ORG 0
SPL.I $2, {-12
SPL.I $1, {-34
SPL.I @0, <15
MOV.I }-1, >-1
MOV.I }0, >1
END
