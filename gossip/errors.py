"""Errors, by whose fault they are."""


class NetworkError(Exception):
    """The user must act. The message gives the cause and the remedy."""


class BlobError(Exception):
    """No holder could supply a blob. What arrived is kept, so a later fetch resumes."""


class ProtocolError(ValueError):
    """A peer sent what the protocol does not allow."""
