"""The MAP-Elites node."""
