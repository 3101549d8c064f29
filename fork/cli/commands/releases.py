"""The arguments and the report of `fork releases`."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from fork.cli.options import Offline, overlay_context
from fork.formats.report import Cell, Notice, Report, Table, count
from fork.operations.releases import Releases, releases
from fork.series.bump_plan import Action, BumpPlan

_NAMES_SHOWN = 3


def run(
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="GLOB", help="Which tags, such as `v1.*`. Default: those shaped like the pin."
        ),
    ] = None,
    pre: Annotated[bool, typer.Option("--pre", help="List pre-releases too.")] = False,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Judge only the newest N.")
    ] = None,
    offline: Offline = False,
) -> Report:
    found = releases(overlay_context(offline), pattern=pattern, pre=pre, limit=limit)
    pin, chosen = found.pin, found.newer.chosen
    rows = [_row(plan) for plan in found.plans]
    latest = chosen[-1] if chosen else None
    data = {
        "pin": pin,
        "track": found.track,
        "latest": latest,
        "releases": [
            _fields(plan, prerelease=plan.tag in found.newer.prereleases) for plan in found.plans
        ],
    }
    line = f" of {found.track}" if found.track else ""
    return Report(
        f"{count(len(chosen), 'release')}{line} newer than {pin}"
        if chosen
        else f"No release{line} is newer than {pin}",
        [Table(("tag", "lets go", "keeps", "what"), rows), *_left_out(found)],
        data,
        latest and f"`fork status {shlex.quote(latest)}` gives the evidence for each patch",
    )


def _names(plan: BumpPlan, action: Action) -> list[str]:
    return [row.name for row in plan.rows if row.action is action]


def _row(plan: BumpPlan) -> list[str | Cell]:
    proposed = _names(plan, Action.PROPOSE)
    groups = {
        "landed": proposed,
        "to review": _names(plan, Action.REVIEW),
        "in conflict": _names(plan, Action.CONFLICT),
        "regressed": list(plan.regressed),
    }
    what = "; ".join(f"{label}: {_some(names)}" for label, names in groups.items() if names)
    needs_work = any(names for names in groups.values() if names is not proposed)
    quiet = "no fix has landed" if plan.rows else "the series is empty"
    return [
        plan.tag,
        Cell(str(len(proposed)), "good" if proposed else "plain"),
        str(len(plan.rows) - len(proposed)),
        Cell(what or quiet, "warn" if needs_work else "plain"),
    ]


def _left_out(releases: Releases) -> Iterator[Notice]:
    newer = releases.newer
    reasons = {
        "by --limit": newer.chosen[: len(newer.chosen) - len(releases.plans)],
        "as pre-releases, which --pre lists": [
            tag for tag in newer.prereleases if tag not in newer.chosen
        ],
        "as not shaped like the pin, which --pattern lists": newer.other_shapes,
        "by `upstream.track`": newer.off_track,
    }
    for reason, tags in reasons.items():
        if tags:
            yield Notice("note", f"left out {reason}: {_some(tags[::-1])}")


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _fields(plan: BumpPlan, *, prerelease: bool) -> dict[str, Any]:
    return {
        "tag": plan.tag,
        "commit": plan.commit,
        "prerelease": prerelease,
        "lets_go": len(_names(plan, Action.PROPOSE)),
        **{action.value: _names(plan, action) for action in Action},
        "regressed": list(plan.regressed),
    }
