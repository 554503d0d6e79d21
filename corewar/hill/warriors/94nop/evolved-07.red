;name Evolved 7
;author acdc-node
;strategy Evolved from random code by the genetic operator, without an LLM.
;strategy In its first moments it starts 40 processes and bombs 52 cells per 100 cycles.
;assert CORESIZE == 8000
ORG 0
MOV.I <9, {9
MOV.I <8, {8
MOV.I <7, {7
MOV.I <6, {6
MOV.I <5, {5
MOV.I <4, {4
MOV.I <3, {3
MOV.I <2, {2
MOV.I <1, {1
JMP.I $-1255, $11
SPL.I @0, <1644
MOV.I }-1, >-1
SPL.I #-1578, #8
MOV.I #-2, >1064
MOV.I <2, }696
MOV.I $3, }-2733
SPL.I *1, *-1
DJN.I >0, {-2
MOV.I {-158, <10
DJN.F $-5, >2774
END
