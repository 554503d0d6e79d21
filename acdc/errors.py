from common.errors import UserError


class AcdcError(UserError):
    """The user must act. The message gives the cause and the remedy."""
