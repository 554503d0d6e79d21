"""What Typer lacks: groups of options, by which a domain adds its own, and help for switches."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, wraps
from importlib import import_module
from itertools import chain
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption

from node.domains.registry import DOMAINS

# A group of options by its name, with their values bound.
Groups = Mapping[str, Callable[..., Any]]


def with_groups(
    place: str, groups: Groups, *, always: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Typer has no groups of options. This puts the keyword-only parameters of each function in
    `groups` where the command has `place`, and passes there the groups that the user has set.
    """
    members = {
        name: [p for p in inspect.signature(group).parameters.values() if p.kind is p.KEYWORD_ONLY]
        for name, group in groups.items()
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**values: Any) -> None:
            bound = {}
            for name, parameters in members.items():
                given = {each.name: values.pop(each.name) for each in parameters}
                if always or any(given[each.name] != each.default for each in parameters):
                    bound[name] = partial(groups[name], **given)
            command(**values, **{place: bound})

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (chain(*members.values()) if own.name == place else [own])
        ]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def from_domains(name: str) -> dict[str, Any]:
    """By domain, what each one's module of commands has under `name`."""
    modules = {key: import_module(each.commands) for key, each in DOMAINS.items() if each.commands}
    return {key: vars(module)[name] for key, module in modules.items() if name in vars(module)}


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


def _with_bare_switches(parameters: list[Any]) -> list[Any]:
    """Typer's help lists a switch as `--stay <bool>`, though it takes no value."""
    for each in parameters:
        if isinstance(each, TyperOption) and each.is_flag:
            each.metavar = ""
    return parameters
