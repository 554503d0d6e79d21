"""Run untrusted Python with no network, no host files and no environment, under limits."""

from sandbox.find import find_sandbox
from sandbox.limits import Limits, Result, SandboxError
from sandbox.session import Sandbox

__all__ = ["Limits", "Result", "Sandbox", "SandboxError", "find_sandbox"]
