"""The layout of `--help`: commands by who runs them, and options by what they set."""

from typing import Any

import click
import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from fedphm.registry import TASKS, models, parse_config
from fedphm.views.text import setting

_READERS = {
    "To try it on one machine": ["demo", "run", "compare", "report", "data"],
    "For airlines": ["check", "node", "serve", "predict", "models", "backtest", "evaluate", "gain"],
    "For the operator": ["init", "invite", "server", "nodes", "revoke", "renew"],
    "For gears": ["grade", "cross-validate", "leave-level-out"],
}


def use_plain_help() -> None:
    # Rich's boxes cramp this many options, and while Typer sees Rich it escapes plain help for it.
    typer.core.HAS_RICH = False
    typer.main.TyperArgument = _Argument  # type: ignore[attr-defined]
    # Typer lists the arguments with the options, so Click's own list would be a second.
    TyperCommand.format_arguments = lambda *_: None  # type: ignore[method-assign]


class _Argument(TyperArgument):
    """Keeps its help, which Click 8.5 erases after Typer has set it."""

    def __init__(self, *, help: str | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.help = help


class CommandsByReader(TyperGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _READERS.items():
            with formatter.section(title):
                formatter.write_dl([(name, self.commands[name].help or "") for name in names])


def _default_text(name: str) -> str:
    """An option's default, for each model where they differ."""
    configs = [parse_config({"task": t, "model": m}) for t in TASKS for m in sorted(models(t))]
    values = {f"{c.task} {c.model}": getattr(c, name) for c in configs if name in dict(c)}
    if all(value is None for value in values.values()):
        return ""
    if name in ("task", "model") or len(set(values.values())) == 1:
        return f" [default: {setting(next(iter(values.values())))}]"
    return f" [default: {'; '.join(f'{setting(values[model])} for {model}' for model in values)}]"


class GroupedHelp(TyperCommand):
    """Lists options under their panels, which Typer does only inside Rich's boxes."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                panel = getattr(parameter, "rich_help_panel", None)
                text = record[1] + _default_text(parameter.name or "") * bool(panel)
                title = panel or f"{parameter.param_type_name.title()}s"
                sections.setdefault(title, []).append((record[0], text))
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
