"""The `graphkin` command. Commands import what they need when run, so that --help is instant."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperGroup

from graphkin_service.cli import (
    analysing,
    comparing,
    diffing,
    editing,
    learning,
    listing,
    matching,
    operations,
    predicting,
    server,
)
from graphkin_service.cli import data as keeping
from graphkin_service.runtime.tuning import collect_rarely


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Refuse an option given twice or with its opposite: only the last would count."""
        name, command, words = super().resolve_command(ctx, args)
        if command is not None:
            context = command.context_class(command, parent=ctx, info_name=name)
            given = command.make_parser(context).parse_args(list(words))[2]
            for option, times in Counter(given).items():
                if times > 1 and not option.multiple:
                    spellings = "/".join(option.opts + option.secondary_opts)
                    context.fail(f"{spellings} is given {times} times; give it once")
        return name, command, words


app = typer.Typer(
    cls=_Commands,
    callback=collect_rarely,
    help="Similarity scores, embeddings, nearest neighbours and classes for graphs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (
    server,
    keeping,
    listing,
    editing,
    comparing,
    matching,
    analysing,
    diffing,
    learning,
    predicting,
    operations,
):
    app.add_typer(group.commands)
