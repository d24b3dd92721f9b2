"""The `pairsmith` command. Commands import what they need when they run, so that `--help` is quick."""

import gc
import signal
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

import pairsmith
from pairsmith.cli import browsing, running
from pairsmith.core._utils.errors import InputError, SearchError, printable
from pairsmith.core._utils.streams import harden_streams
from pairsmith.search.execution.environment import Interrupted

app = typer.Typer(
    name="pairsmith",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _with_exit_status(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
            return
        except (InputError, SearchError, OSError) as error:
            message, status = f"Error: {error}", 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt as stop:
            advice = " Run the same command again to continue." if command in (running.run, running.sweep) else ""
            message, status = f"Stopped.{advice}", 128 + getattr(stop, "number", signal.SIGINT)
        typer.echo("\n".join(map(printable, message.split("\n"))), err=True)
        raise typer.Exit(status)

    return guarded


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"pairsmith {pairsmith.__version__}")  # type: ignore[attr-defined]
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find the task, constraint and weights that recover your data's factors best."""


COMMANDS: dict[str, Callable[..., None]] = {
    "run": running.run,
    "inspect": browsing.inspect,
    "show": browsing.show,
    "sweep": running.sweep,
    "score": browsing.score,
    "compare": browsing.compare,
    "report": browsing.report,
    "export": browsing.export,
    "encode": browsing.encode,
    "train": running.train,
    "ui": browsing.ui,
    "sync": browsing.sync,
    "scene": browsing.scene,
    "list": browsing.list_names,
}
for _name, _command in COMMANDS.items():
    app.command(_name)(_with_exit_status(_command))


def _stop(number: int, frame: object) -> None:
    raise Interrupted(number)


def main() -> None:
    # As Ctrl-C does. A search that is under way puts a handler of its own in place of this one.
    signal.signal(signal.SIGTERM, _stop)
    # At the usual threshold, a fifth of the time that torch and Ray take to load goes into collecting.
    gc.set_threshold(50_000)
    # Commands print it among their warnings about the data.
    warnings.filterwarnings("ignore", "float32 barely resolves")
    harden_streams()
    app(prog_name="pairsmith")
