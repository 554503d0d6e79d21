;name Drifter
;author acdc-node
;strategy Imp: copies itself one cell on, and steps into the copy.
;strategy Written for this project by a language model.
;assert CORESIZE == 8000
        mov.i   #0, 1
