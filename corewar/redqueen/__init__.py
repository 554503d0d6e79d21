"""Core War for the MAP-Elites node: its settings, problem, prompts and own warriors."""
