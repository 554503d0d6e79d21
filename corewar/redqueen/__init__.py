"""The corewar domain: Red Queen rounds on each node, and the merged view of them all."""
