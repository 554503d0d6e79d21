;name Hail
;author acdc-node
;strategy Bomber: many processes drop DATs on every fourth cell.
;strategy Written for this project by a language model.
;assert CORESIZE == 80
        spl     #0, #0
throw   mov.i   shell, @shell
        add.ab  #28, shell
        jmp     throw
shell   dat     #0, #28
