"""`--all`: one command on every overlay below the working directory, and one report of them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from fork.cli.main import explain
from fork.cli.output import Activity
from fork.context import Context
from fork.errors import BadInput, Exit
from fork.formats.overlay_report import OverlayReport
from fork.formats.report import Block, Notice, Report, Table, count, error_report
from fork.git.upstream import MirrorUpdates
from fork.overlay.discovery import find_overlays, is_fixture
from fork.overlay.overlay import CONFIG_NAME


class AllOverlays(NamedTuple):
    overlays: list[OverlayReport]  # the most urgent first
    fixtures: list[str]  # left out


def run_on_all(command: str, report_of: Callable[[Context], Report], offline: bool) -> Report:
    return overview(command, reports_of_all(lambda context, _: report_of(context), offline=offline))


def reports_of_all(report_of: Callable[[Context, str], Report], *, offline: bool) -> AllOverlays:
    """Whatever goes wrong in one overlay becomes its report, and the others are still asked."""
    here, progress, updates = Path.cwd(), Activity(), MirrorUpdates()
    paths = find_overlays(here, with_fixtures=True)
    fixtures = [path for path in paths if is_fixture(path)]
    overlays = []
    for path in (path for path in paths if path not in fixtures):
        try:
            report = report_of(Context(here / path, offline, progress, updates), path)
        except Exception as error:
            report = error_report(explain(error))
        overlays.append(OverlayReport(path, report))
    if not overlays:
        raise BadInput(
            f"there is no {CONFIG_NAME} in {here} or below it",
            details=["test fixtures, what git ignores and inner repositories are left out"],
            hint="run this at the top of the repository, or name a folder with `fork -C DIR`",
        )
    return AllOverlays(sorted(overlays, key=lambda each: each.rank), fixtures)


def overview(command: str, found: AllOverlays) -> Report:
    overlays = found.overlays
    rows = [(each.path, each.state, each.summary) for each in overlays]
    blocks: list[Block] = [Table(("overlay", "state", "what"), rows)]
    blocks += (each.placed(notice) for each in overlays for notice in _notices(each, command))
    if found.fixtures:
        blocks.append(Notice("note", "left out as test fixtures", details=found.fixtures))
    code = Exit.worst(each.report.exit for each in overlays)
    entries = [
        {"path": each.path, "exit": int(each.report.exit), **each.report.data}
        for each in sorted(overlays, key=lambda each: Path(each.path))
    ]
    troubled = sum(each.needs_attention for each in overlays)
    verdict = f"{troubled or 'none'} {'need' if troubled > 1 else 'needs'} attention"
    return Report(
        f"{count(len(overlays), 'overlay')}: {verdict}",
        blocks,
        {"ok": code is Exit.OK, "overlays": entries},
        overlays[0].from_above(f"`fork {command}` shows all of that overlay") if troubled else None,
        code,
        folder=Path.cwd(),
    )


def _notices(overlay: OverlayReport, command: str) -> Iterator[Notice]:
    """Only errors keep their details. An overlay that did not pass always has one."""
    notices = overlay.notices
    if overlay.report.exit and all(notice.level != "error" for notice in notices):
        yield Notice("error", overlay.summary, overlay.from_above(f"run `fork {command}`"))
    yield from (each if each.level == "error" else each._replace(details=()) for each in notices)
