"""Options that several commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from pairsmith.core._utils.options import Option, options_of

Command = Callable[..., None]


def text(help: str, metavar: str = "NAME") -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def _flag(option: Option) -> inspect.Parameter:
    kind: Any = option.accepts if option.accepts in (int | None, float | None, bool | None) else str | None
    about = text(option.help, "" if kind == bool | None else option.metavar)
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, about]
    )


def with_flags(*groups: type, only: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each option of `groups`. They arrive in its `**flags`, as None unless given."""

    def extended(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [_flag(each) for each in options_of(*groups) if not only or each.name in only]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return extended


DATA_HELP = "A table, a file of arrays, a folder of them or of images or video, or a built-in name."
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A search folder.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an export that is already there.")]
Folders = Annotated[list[str], typer.Argument(metavar="DIR...", help="Search folders.", show_default=False)]
Format = Annotated[str, text("How to print it. Default: table.", "table|json|csv|markdown|latex")]
