class ModelError(Exception):
    """The user must act. The message gives the cause and the remedy."""


class UnavailableError(Exception):
    """Peers cannot supply a model just now, or what they supply is not that model."""
