"""Prompt in, text out: language models behind one interface, and the ledger that pays for them."""

from backends.errors import BackendError, BudgetError
from backends.interface import Backend, Embedder, Message, Prompt, Reply
from backends.ledger import Ledger
from backends.opening import open_backend
from backends.prices import estimate_cost
from backends.spec import Spec

__all__ = [
    "Backend",
    "BackendError",
    "BudgetError",
    "Embedder",
    "Ledger",
    "Message",
    "Prompt",
    "Reply",
    "Spec",
    "estimate_cost",
    "open_backend",
]
