"""The `fork` command, and the decorator that adds a subcommand to it."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, ParamSpec, get_args

import typer

from fork import __version__
from fork.errors import BadInput

if TYPE_CHECKING:
    from fork.formats.report import Report


Arguments = ParamSpec("Arguments")
Panel = Literal["Start", "Look", "Bump", "Edit patches"]
_Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]

_commands: dict[str, tuple[Panel, Callable[..., "Report"]]] = {}


def command(
    name: str, panel: Panel
) -> Callable[[Callable[Arguments, "Report"]], Callable[Arguments, "Report"]]:
    """Register a function that returns a Report. It gains `--json`, which `main` acts on."""

    def register(function: Callable[Arguments, "Report"]) -> Callable[Arguments, "Report"]:
        _commands[name] = panel, _with_json_flag(function)
        return function

    return register


def build_app(only: str | None = None) -> typer.Typer:
    """Typer takes a while over each command, so a run that names one gets only that."""
    import importlib
    import pkgutil

    from fork.cli import commands

    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    app = typer.Typer(name="fork", pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.callback()(_options)
    for wanted in get_args(Panel):
        for name, (panel, function) in _commands.items():
            if panel == wanted and (name == only or only not in _commands):
                app.command(name, rich_help_panel=panel)(function)
    return app


def _with_json_flag(function: Callable[..., "Report"]) -> Callable[..., "Report"]:
    @functools.wraps(function)
    def run(*, as_json: bool, **arguments: Any) -> "Report":
        from fork import progress
        from fork.cli.output import Activity

        progress.show_with(Activity())
        return function(**arguments)

    flag = inspect.Parameter(
        "as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Json
    )
    parameters = [*inspect.signature(function).parameters.values(), flag]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"forkgate {__version__}")
        raise typer.Exit


def _options(
    folder: Annotated[
        Path | None, typer.Option("-C", metavar="DIR", help="Run as if started in DIR.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Keep a patch series on upstream release tags, and retire a patch only when history and
    live traffic agree that it can go."""
    if folder is not None:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder", hint="give -C a folder that exists")
        os.chdir(folder)
