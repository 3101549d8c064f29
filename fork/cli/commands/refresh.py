"""`fork refresh`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.cli import options
from fork.cli.app import command
from fork.cli.options import Abort, Continue, Offline
from fork.cli.wording import outcome_blocks, outcome_fields
from fork.formats.report import Report, count
from fork.series.rewrite import Carried

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("refresh", "Edit patches")
def refresh(resume: Continue = False, abort: Abort = False, offline: Offline = False) -> "Report":
    """Regenerate the series, so that each patch applies to the pin at its stated lines."""
    from fork.operations.refresh import refresh
    from fork.overlay.overlay import find_root

    root = find_root(Path.cwd())
    if abort:
        return options.abort(root, "refresh", also_continue=resume)
    return refresh_report(*refresh(root, resume=resume, offline=offline))


def refresh_report(tag: str, carried: Carried) -> Report:
    rewritten = sum(outcome.how != "unchanged" for outcome in carried.outcomes)
    return Report(
        f"Refreshed on {tag}: {rewritten} of {count(len(carried.outcomes), 'patch')} rewritten",
        outcome_blocks(carried),
        {"tag": tag, "patches": outcome_fields(carried.outcomes)},
        next="review the diff, and commit it" if rewritten else None,
    )
