"""How nodes are named in tables."""


def short_id(author: str) -> str:
    """All ids begin alike, so the end tells them apart."""
    return author[-8:]
