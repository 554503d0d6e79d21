;name Woodpecker
;strategy Scanner: tests every tenth cell, and riddles each find with DATs.
step    equ 2930
hunt    add.ab  #step, spot
spot    jmz.f   hunt, 8+step
        mov.b   spot, beak
        mov.ab  #9, pecks
peck    mov.i   chip, <beak
pecks   djn.b   peck, #9
        jmp     hunt
beak    dat     0, 0
chip    dat     0, 0
