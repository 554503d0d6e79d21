"""Models that run on this machine. The engines import their frameworks; the node never does."""
