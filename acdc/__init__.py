"""AC/DC: merged language models coevolve with the tasks that test them."""

from acdc.domain import Acdc
from acdc.errors import AcdcError
from acdc.options import Options
from acdc.settings import Settings, preset

__all__ = ["Acdc", "AcdcError", "Options", "Settings", "preset"]
