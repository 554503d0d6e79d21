;name Scree
;strategy Stone: many processes bomb, and leave a trail of decrements.
step    equ 3412
        spl     #0, <-40
throw   mov.i   rock, @aim
aim     add.ab  #step, #step+7
        djn.f   throw, <-900
        dat     0, 0
rock    dat     >-1, >1
