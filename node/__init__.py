"""The `acdc-node` command. Its interface is the command line, so it offers no names."""
