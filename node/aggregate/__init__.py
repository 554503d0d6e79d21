"""The merged view of a network: its records, their summary, and a watch over time."""
