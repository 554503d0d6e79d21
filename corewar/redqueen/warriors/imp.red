;name Imp
;strategy Copies itself one cell ahead, for ever.
mov.i 0, 1
