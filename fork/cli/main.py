"""The entry point: runs a command, and turns however it ends into a report and an exit code."""

import errno
import gc
import os
import signal
import sys
from types import FrameType

import typer

from fork.cli import streams
from fork.cli.app import build_app
from fork.errors import BadInput, Exit, ForkError, Undetermined
from fork.formats.report import Report, error_report


class Interrupted(BaseException):
    """A signal. It unwinds like Ctrl-C, so every `finally` removes what it started."""


def main() -> None:
    # By default a third of the time to read a long ledger goes on looking for cycles in it.
    gc.set_threshold(200_000)
    streams.guard()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    code = run(sys.argv[1:])
    gc.freeze()  # or Python searches everything for cycles once more on its way out
    sys.exit(code)


def run(arguments: list[str]) -> int:
    signalled = None
    outcome: Report | ForkError | int
    try:
        named = arguments[2:3] if arguments[:1] == ["-C"] else arguments[:1]
        outcome = build_app(*named)(
            arguments or ["--help"], prog_name="fork", standalone_mode=False
        )
    except Interrupted as interruption:
        signalled = 128 + int(interruption.args[0])
        outcome = Undetermined("interrupted", hint="run the command again")
    except Exception as error:
        outcome = _explain(error)
    if isinstance(outcome, int) and not streams.failure():  # --help and --version
        return outcome

    from fork.cli.output import emit

    if isinstance(outcome, int):
        outcome = Report("")
    report = error_report(outcome) if isinstance(outcome, ForkError) else outcome
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        code = emit(report, as_json="--json" in options)
    except Interrupted as interruption:
        return 128 + int(interruption.args[0])
    except Exception as error:
        emit(error_report(_explain(error)), as_json=False)
        code = Exit.UNDETERMINED
    return signalled or code


def _interrupt(number: int, _frame: FrameType | None) -> None:
    raise Interrupted(number)


def _explain(error: Exception) -> ForkError:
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
    # A fault of ours must not exit 1, which scripts read as a witness saying no.
    return Undetermined(
        f"forkgate failed unexpectedly: {error!r}",
        hint="this is a bug; FORK_DEBUG=1 shows a traceback to report",
    )
