"""The arguments and the report of `fork gate`."""

from pathlib import Path
from typing import Annotated

import typer

from fork.cli.commands.gate.inside import inside_report
from fork.cli.commands.gate.plan import list_report, plan_report
from fork.cli.commands.gate.report import arms_report, gate_report
from fork.cli.options import ControlDockerfile, Jobs, Offline, overlay_context
from fork.errors import BadInput, writing
from fork.formats.junit import write_junit
from fork.formats.report import Report
from fork.operations import gate as operation
from fork.overlay.config.runtimes import RuntimeName

_START_BYTES = 256
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")  # may lead to a log that already has lines


def run(
    results: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE_OR_DIR]...", help="With `--join`: the arms' results."),
    ] = None,
    prebuilt: Annotated[
        bool, typer.Option("--prebuilt", help="Use the images of `fork build`, by digest.")
    ] = False,
    inside: Annotated[
        bool,
        typer.Option("--inside", help="Run in a box that was started from a built image."),
    ] = False,
    jobs: Jobs = 1,
    plan: Annotated[
        bool,
        typer.Option("--plan", help="Show the builds, boots and reused controls; run nothing."),
    ] = False,
    list_arms: Annotated[
        bool, typer.Option("--list-arms", help="Print the arms that are needed, as a JSON list.")
    ] = False,
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only this arm, and write no receipt. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A file for `--arm`'s result, or a folder for `--inside`."
        ),
    ] = None,
    join: Annotated[
        bool, typer.Option("--join", help="Make one receipt from what `--out` wrote.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Run again the arms that an interrupted gate finished.")
    ] = False,
    runtime: Annotated[
        RuntimeName | None,
        typer.Option(help="Try another runtime than fork.yaml's. Such a run retires nothing."),
    ] = None,
    control_dockerfile: ControlDockerfile = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the run as JUnit XML.")
    ] = None,
    offline: Offline = False,
) -> Report:
    if sum(map(bool, (plan, list_arms, arm, inside, join))) > 1:
        steps = "--plan, --list-arms, --arm, --inside and --join are separate steps"
        raise BadInput(steps, hint="give one of them")
    if join != bool(results):
        raise BadInput("--join and result files go together", hint="`fork gate --join FILE...`")
    _require_replaceable(junit, b"<testsuite", "a JUnit report")
    if inside:
        return _inside(out, control_dockerfile, junit, has_others=prebuilt or bool(runtime))
    if out and not arm:
        raise BadInput("--out is for one arm's result", hint="`fork gate --arm NAME --out FILE`")
    _require_replaceable(out, b'"forkgate_arms"', "an arm's result")
    if out and junit and out.resolve() == junit.resolve():
        raise BadInput("--out and --junit name one file", hint="give each its own", file=out)
    context = overlay_context(offline)
    options = operation.GateOptions(
        prebuilt, jobs, fresh, runtime, control_dockerfile, results or ()
    )
    if plan:
        return plan_report(operation.plan_only(context, options).plan)
    if list_arms:
        needed = operation.plan_only(context, options)
        return list_report(needed, None if runtime else operation.covering_receipt(context))
    if arm:
        ran = operation.run_arms(context, arm, out, options)
        if junit:
            write_junit(junit, ran.arms)
        return arms_report(ran)
    gated = operation.gate(context, options)
    if junit:
        write_junit(junit, gated.judged.receipt.arms, gated.judged.receipt, gated.event.patches)
    return gate_report(gated)


def _require_replaceable(path: Path | None, mark: bytes, kind: str) -> None:
    """Refuses to overwrite a file, unless it is empty or has `mark` near its start."""
    if path and path.is_dir():
        raise BadInput("is a folder", hint="name a file to write", file=path)
    if path and path.is_file() and not str(path).startswith(_STREAMS):
        with writing(path), path.open("rb") as file:
            start = file.read(_START_BYTES)
        if start.strip() and mark not in start:
            hint = "name another file, or delete this one first"
            raise BadInput(f"is not {kind}, and would be overwritten", hint=hint, file=path)


def _inside(
    out: Path | None, control_dockerfile: Path | None, junit: Path | None, *, has_others: bool
) -> Report:
    hint = "`fork gate --inside --out results/`"
    if has_others:
        raise BadInput("--inside takes neither --prebuilt nor --runtime", hint=hint)
    if out is None or (out.exists() and not out.is_dir()):
        raise BadInput("--inside needs a folder for its results", hint=hint)
    ran, box = operation.gate_inside(overlay_context(), out, control_dockerfile)
    if junit:
        write_junit(junit, ran.arms)
    return inside_report(ran, box)
