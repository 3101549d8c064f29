"""--continue and --abort, for the commands that can stop at a conflict."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any

import typer

from fork.cli.options import overlay_context
from fork.cli.parameters import flag, with_parameters
from fork.errors import BadInput
from fork.formats.report import Notice, Report
from fork.series import conflicts

Continue = Annotated[bool, typer.Option("--continue", help="Go on after resolving a conflict.")]
_Abort = Annotated[bool, typer.Option("--abort", help="Give up at a conflict; change nothing.")]


def resumable(command: str) -> Callable[[Callable[..., Report]], Callable[..., Report]]:
    """Adds --abort to a command that has the parameter `resume: Continue`."""

    def decorate(run: Callable[..., Report]) -> Callable[..., Report]:
        def run_or_abort(*, abort: bool, **arguments: Any) -> Report:
            return _abort(command, arguments["resume"]) if abort else run(**arguments)

        own = signature(run).parameters
        parameters = list(own.values())
        parameters.insert(list(own).index("resume") + 1, flag("abort", _Abort))
        return with_parameters(run_or_abort, parameters)

    return decorate


def required(value: str | None, name: str, command: str, *, resuming: bool) -> str:
    """An argument that only --continue can do without."""
    if not value and not resuming:
        raise BadInput(f"{name} is missing", hint=f"see `fork {command} --help`")
    return value or ""


def _abort(command: str, also_continue: bool) -> Report:
    context = overlay_context()
    if also_continue:
        raise BadInput("--continue and --abort exclude each other", hint="give one of them")
    kept = conflicts.abort(context, command)
    return Report(
        f"Aborted `fork {command}`; the overlay is as it was",
        [Notice("note", f"your edits are kept in {folder}") for folder in kept],
        {"aborted": True, "kept": list(map(str, kept))},
    )
