"""What every MAP-Elites domain gets from its `Problem` alone."""
