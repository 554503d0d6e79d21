"""What can go wrong in AC/DC, by whose turn it is to act."""

from common.errors import UserError


class AcdcError(UserError):
    """The user must act. The message gives the cause and the remedy."""


class ModelError(AcdcError):
    """The user must act before models can be fetched, bred or run."""


class UnavailableError(Exception):
    """Peers cannot supply a model just now, or what they supply is not that model."""
