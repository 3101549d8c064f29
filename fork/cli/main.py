"""The entry point: the table of commands, and how a run ends in a report and an exit code."""

import errno
import gc
import os
import signal
import sys
from importlib import import_module
from inspect import signature
from pathlib import Path
from types import FrameType, ModuleType
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from fork import __version__
from fork.cli import streams
from fork.cli.output import CommandLog, emit
from fork.cli.parameters import flag, with_parameters
from fork.errors import BadInput, Exit, ForkError, Undetermined
from fork.formats.report import Report, error_report

# What `fork --help` says of each command, in the order of use. It loads none of them.
# The command NAME is the function `run` of the module fork.cli.commands.NAME.
_PANELS = {
    "Start": {
        "init": "Start an overlay in this folder, with a Dockerfile, FORK.md and workflows.",
        "adopt": "Start an overlay here from a patch folder or a branch, with its upstream.map.",
        "schema": "Print the JSON Schema of fork.yaml, for your editor.",
    },
    "Look": {
        "status": "Show each patch against a tag, and what a bump would do. Changes nothing.",
        "releases": (
            "List upstream's tags newer than the pin, and how many patches each would let go."
        ),
        "contains": (
            "Is this fix in this release? Sees through cherry-picks and reverts. Needs no overlay."
        ),
        "check": "List every problem of the overlay at once. For CI.",
        "audit": "List upstream's reverts, follow-ups and security fixes that the fork lacks.",
        "ledger": "Show what was carried, when and why.",
        "overlays": "List the overlays below this folder, as the workflows see them.",
    },
    "Bump": {
        "bump": "Move the pins, refresh what is carried, and propose retirements.",
        "gate": "Test builds with and without each patch, and write a receipt.",
        "retire": "Remove the proposals that both history and the gate let go.",
        "promote": "Publish the very image that passed the gate.",
        "restore": (
            "Cancel a proposal, or bring back a retired or dropped patch, merged onto the pin."
        ),
        "drop": "Give a patch up on the record, bypassing history and the gate. Needs --reason.",
        "build": "Build the gate's images, for `gate --prebuilt` or `--inside`.",
        "bisect": "Find the upstream commit at which a probe's result changes. Changes nothing.",
        "sync": "Merge the pinned tag into a fork that holds upstream's tree, and commit.",
    },
    "Edit patches": {
        "add": "Backport an upstream commit or pull request onto the pin, as a new patch.",
        "map": "Set the upstream commits that a patch stands for.",
        "refresh": (
            "Regenerate the series, so that each patch applies to the pin at its stated lines."
        ),
        "checkout": "Lay the series out as git commits on the pin, to edit with git.",
        "export": "Write the commits of a checkout or a branch back as the series.",
        "branch": "Write the series to a branch of your repository, on upstream's history.",
        "apply": "Apply the series to a plain folder, all or nothing.",
        "revert": "Take the series off a plain folder, all or nothing.",
    },
}
COMMANDS = {name: (panel, text) for panel, rows in _PANELS.items() for name, text in rows.items()}
# What is slow to load, and only some runs need.
_PARTS = {
    "bump --gate": "fork.cli.commands.bump.with_gate",
    "ledger for scanners": "fork.series.vex.gather",
    "audit warnings": "fork.cli.notices.audit",
    "--all": "fork.cli.many_overlays",
    "GitHub Actions": "fork.cli.github",
}


class Interrupted(BaseException):
    """A signal. It unwinds like Ctrl-C, so every `finally` removes what it started."""


def main() -> None:
    # By default a third of the time to read a long ledger goes on looking for cycles in it.
    gc.set_threshold(200_000)
    # By default a thread that feeds git waits 5 ms for each turn, and git waits with it.
    sys.setswitchinterval(0.0005)
    streams.guard()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    code = run(sys.argv[1:])
    gc.freeze()  # or Python searches everything for cycles once more on its way out
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """Run one command line in this process. Returns the exit code."""
    with CommandLog() as log:
        return _run(arguments, log)


def load(name: str) -> ModuleType:
    """The module of a command, or one of `_PARTS`. A run loads no other command's."""
    return import_module(_PARTS.get(name, f"fork.cli.commands.{name}"))


def load_command(name: str) -> Any:
    """The command as Typer runs it, with the options that every command has."""
    function = load(name).run

    def call(*, as_json: bool, verbose: bool, **arguments: Any) -> Any:
        return function(**arguments)

    common = flag("as_json", _Json), flag("verbose", _Verbose)
    app = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    panel, summary = COMMANDS[name]
    app.command(name, help=summary, rich_help_panel=panel)(
        with_parameters(call, [*signature(function).parameters.values(), *common])
    )
    return typer.main.get_command(app)


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="fork", cls=_LazyGroup, pretty_exceptions_enable=False, rich_markup_mode="markdown"
    )
    app.callback()(_global_options)
    return app


class _LazyGroup(TyperGroup):
    """Lists the commands from the table, and loads one only when it is named."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, (panel, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary, rich_help_panel=panel))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"forkgate {__version__}")
        raise typer.Exit


def _start_log(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:  # not while a shell completes the line
        context.obj.start()


_Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
_Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose",
        callback=_start_log,
        help="Log each git, Docker and server command on standard error.",
    ),
]


def _global_options(
    folder: Annotated[
        Path | None, typer.Option("-C", metavar="DIR", help="Run as if started in DIR.")
    ] = None,
    verbose: _Verbose = False,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Keep a patch series on upstream release tags, and retire a patch only when history and
    the gate agree that it can go."""
    if folder is not None:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder", hint="give -C a folder that exists")
        os.chdir(folder)


def _run(arguments: list[str], log: CommandLog) -> int:
    signalled = None
    outcome: Report | ForkError | int
    try:
        outcome = build_app()(
            arguments or ["--help"], prog_name="fork", standalone_mode=False, obj=log
        )
    except Interrupted as interruption:
        signalled = 128 + int(interruption.args[0])
        outcome = Undetermined("interrupted", hint="run the command again")
    except Exception as error:
        outcome = explain(error)
    if isinstance(outcome, int):  # --help and --version
        if not streams.failure():
            return outcome
        outcome = Report("")
    report = error_report(outcome) if isinstance(outcome, ForkError) else outcome
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        code = _emit(report, as_json="--json" in options)
    except Interrupted as interruption:
        return 128 + int(interruption.args[0])
    except Exception as error:
        _emit(error_report(explain(error)), as_json=False)
        code = Exit.UNDETERMINED
    return signalled or code


def _emit(report: Report, *, as_json: bool) -> Exit:
    in_actions = os.environ.get("GITHUB_ACTIONS") == "true"
    return emit(report, load("GitHub Actions").tell_runner if in_actions else None, as_json=as_json)


def _interrupt(number: int, _frame: FrameType | None) -> None:
    raise Interrupted(number)


def explain(error: Exception) -> ForkError:
    if isinstance(error, ForkError):
        return error
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "fork")
        return BadInput(error.format_message(), hint=f"see `{command} --help`")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        hint = "free some space, then run the command again"
        return Undetermined(str(error.strerror), hint=hint, file=error.filename)
    if isinstance(error, OSError) and error.errno in (errno.EIO, errno.EPIPE):
        hint = "check the disk or the pipe, then run the command again"
        return Undetermined(str(error.strerror), hint=hint, file=error.filename)
    if isinstance(error, OSError) and error.filename:
        hint = "check the path and its permissions"
        return BadInput(str(error.strerror), hint=hint, file=error.filename)
    if os.environ.get("FORK_DEBUG"):
        raise error
    # A fault of ours must not exit 1, which scripts read as a no from history or the gate.
    return Undetermined(
        f"forkgate failed unexpectedly: {error!r}",
        hint="this is a bug; FORK_DEBUG=1 shows a traceback to report",
    )
