;name Pebble
;strategy Bomber: one process drops DATs on every fourth cell.
step    equ 2668
loop    add.ab  #step, shell
        mov.i   shell, @shell
        jmp     loop
shell   dat     #0, #0
