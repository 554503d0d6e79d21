class AcdcError(Exception):
    """The user must act. The message gives the cause and the remedy."""
