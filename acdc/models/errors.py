from acdc.errors import AcdcError


class ModelError(AcdcError):
    """The user must act before models can be fetched, bred or run."""


class UnavailableError(Exception):
    """Peers cannot supply a model just now, or what they supply is not that model."""
