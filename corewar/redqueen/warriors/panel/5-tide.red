;name Tide
;strategy Core clear: sweeps forward with DATs, behind a gate that stops imps.
gate    dat     0, 900
        dat     0, 0
        dat     0, 0
foam    dat     <2667, 11
        org     rise
rise    spl     #0, >gate
wash    mov.i   foam, >gate
        djn.f   wash, >gate
