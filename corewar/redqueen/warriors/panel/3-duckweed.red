;name Duckweed
;strategy Replicator: six processes in step copy it to two new places, and bomb.
        spl     2
        spl     1
        spl     1
leaf    spl     @0, 1871
        mov.i   }leaf, >leaf
root    spl     @0, 3203
        mov.i   }root, >root
        mov.i   seed, >617
seed    dat     <2667, <5334
