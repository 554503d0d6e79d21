;name Evolved 6
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 41 processes and bombs 64 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 0
SPL.I $9, $0
SPL.B #-2, $1
SPL.I #-1187, }1
MOV.I }3434, {-3889
SPL.I #-179, }1
MOV.I }-1394, {-3493
ADD.F $-1, $-1
MOV.I {-1780, {1
DJN.F $1412, $-3069
SPL.I $1, }-2495
MOV.I $-1, #0
MOV.I $-1, #0
SPL.I @0, $-2546
MOV.I }-1, >-1
MOV.I <-881, {3043
MOV.I {-3, {1
DJN.A $473, }1145
MOV.I {-5, {1
JMP.A $3410, >3656
END
