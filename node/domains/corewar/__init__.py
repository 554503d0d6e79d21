"""Core War: warriors, evolved by the MAP-Elites node."""
