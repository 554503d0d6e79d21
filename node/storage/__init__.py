"""A node on disk: its experiment, its folder, and what it has spent."""
