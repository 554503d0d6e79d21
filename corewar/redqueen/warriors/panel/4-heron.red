;name Heron
;strategy Scanner: looks once for code, stuns from there on, then wipes the core.
gap     equ 9
aim     dat     310+gap, 310
wipe    dat     1, 14
stun    spl     #2*gap, 2*gap
        org     look
stride  add.f   stun, aim
look    sne.i   *aim, @aim
        djn.b   stride, #430
        mov.ab  #14, stun
        spl     #0, 0
clear   mov.i   @which, >aim
        mov.i   @which, >aim
which   djn.b   clear, {stun
        end
