"""One self-contained page about a network, saved or served.

`frame/` holds what every page shares. `network/` and `grid/` each hold a section: Python that turns
records into JSON, a template without data, and ES modules that draw the one into the other.
"""
