"""`fork gate` and `fork retire`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fork.cli.app import Offline, command
from fork.errors import BadInput

if TYPE_CHECKING:
    from fork.formats.report import Report

Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="How many arms to work on at once.")]
ControlDockerfile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Build control arms from this, not the stored Dockerfile."),
]


@command("gate", "Bump")
def gate(
    results: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE_OR_DIR]...", help="With `--join`: the arms' results."),
    ] = None,
    prebuilt: Annotated[
        bool, typer.Option("--prebuilt", help="Use the images of `fork build`, by digest.")
    ] = False,
    jobs: Jobs = 1,
    list_arms: Annotated[
        bool, typer.Option("--list-arms", help="Print the arms that are needed, as a JSON list.")
    ] = False,
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only this arm, and write no receipt. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With `--arm`: where its result goes.")
    ] = None,
    join: Annotated[
        bool, typer.Option("--join", help="Make one receipt of the results that `--arm` wrote.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Run again the arms that an interrupted gate finished.")
    ] = False,
    runtime: Annotated[
        Literal["docker", "process"] | None,
        typer.Option(help="Try another runtime than fork.yaml's. Such a run retires nothing."),
    ] = None,
    control_dockerfile: ControlDockerfile = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the run as JUnit XML.")
    ] = None,
    offline: Offline = False,
) -> "Report":
    """Build the arms, send the traffic, and write a receipt."""
    from fork.formats.junit import write_junit
    from fork.operations import gate as operation
    from fork.overlay.overlay import find_root
    from fork.report import gate as reports

    if sum(map(bool, (list_arms, arm, join))) > 1:
        raise BadInput("--list-arms, --arm and --join are separate steps", hint="give one of them")
    if join != bool(results):
        raise BadInput("--join and result files go together", hint="`fork gate --join FILE...`")
    if out and not arm:
        raise BadInput("--out is for one arm's result", hint="`fork gate --arm NAME --out FILE`")
    for path in (out, junit):
        if path and path.is_dir():
            raise BadInput("is a folder", hint="name a file to write", file=path)
    root = find_root(Path.cwd())
    options = operation.GateOptions(
        offline, prebuilt, jobs, fresh, runtime, control_dockerfile, results or ()
    )
    if list_arms:
        return reports.list_report(operation.list_arms(root, options))
    if arm:
        ran = operation.run_arms(root, arm, out, options)
        if junit:
            write_junit(junit, ran.arms)
        return reports.arms_report(ran)
    gated = operation.gate(root, options)
    if junit:
        write_junit(junit, gated.judged.receipt.arms, gated.judged)
    return reports.gate_report(gated)


@command("retire", "Bump")
def retire(
    patches: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATCH]...", help="File names or prefixes. Default: all proposed."),
    ] = None,
    offline: Offline = False,
) -> "Report":
    """Remove the proposed patches that both history and traffic release."""
    from fork.operations.retire import retire
    from fork.overlay.overlay import find_root
    from fork.report.retire import retire_report

    return retire_report(retire(find_root(Path.cwd()), patches or (), offline=offline))
