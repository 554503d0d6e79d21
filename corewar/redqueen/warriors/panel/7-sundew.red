;name Sundew
;strategy Vampire: scatters jumps into a pit, where captives split and clear the core.
step    equ 1784
drip    add.f   stride, lure
        mov.i   lure, @lure
        jmp     drip
lure    jmp     pit-4, 4
stride  dat     -step, step
pit     mov.i   100, <drip-2
        spl     pit
        jmp     pit
