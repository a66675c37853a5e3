"""Defining a group of options once, for any number of commands."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any

Command = Callable[..., None]


def option_group(
    argument: str, read: Callable[..., Any], *more: Parameter
) -> Callable[[Command], Command]:
    """A decorator. The command gains the options of `read`, and gets its result as `argument`."""
    named = (p for p in signature(read).parameters.values() if p.kind != Parameter.VAR_KEYWORD)
    group = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in (*named, *more)]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_group(**given: Any) -> None:
            value = read(**{parameter.name: given.pop(parameter.name) for parameter in group})
            command(**given, **{argument: value})

        own = [p for p in signature(command).parameters.values() if p.name != argument]
        with_group.__signature__ = Signature(own + group)  # type: ignore[attr-defined]
        with_group.__annotations__ = {p.name: p.annotation for p in own + group}
        return with_group

    return decorate
