"""The running node process, and a whole network of them on loopback."""
