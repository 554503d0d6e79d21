;name Braid
;strategy Imp ring: three points that rewrite each other, so one hit seldom kills.
third   equ 2667
        spl     far
        spl     near
        jmp     strand
far     nop     0
        jmp     strand+2*third
near    jmp     strand+third
        org     0
strand  mov.i   #0, third
