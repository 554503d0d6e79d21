"""The only part of `node` that imports a domain. `registry` has an entry for each."""
