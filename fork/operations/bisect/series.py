"""The series on any upstream commit: what a bump to it would carry, worked out in memory."""

from collections.abc import Collection
from copy import copy

from fork.context import Context
from fork.gate.runtimes.protocol import Unbuilt
from fork.overlay.overlay import load
from fork.patching.model import Patch
from fork.patching.parse.patch import reread
from fork.series.bump_plan import BumpPlanner, Choice


def lacking(context: Context, patches: Collection[str]) -> Context:
    """The same context, with a series of its own that is never written."""
    other = copy(context)
    vars(other)["overlay"] = load(context.root, context.progress)
    other.overlay.series.remove(patches)
    return other


def series_on(context: Context, commit: str) -> list[Patch]:
    """A proposed patch is carried too, wherever its fix has not landed. Raises `Unbuilt`."""
    series = context.overlay.series
    if not series.entries:
        return []
    choices: dict[str, Choice] = {entry.name: "propose" for entry in series.retiring}
    while True:
        planner = BumpPlanner(context, commit, choices)
        outcomes = planner.rebase({})
        conflicts = [outcome for outcome in outcomes if outcome.how == "conflict"]
        # Where a bump would ask what to do with a patch whose fix is there, it is left out.
        landed = {o.patch.name for o in conflicts if planner.findings[o.patch.name].history.landed}
        if landed <= choices.keys():
            break
        choices |= dict.fromkeys(landed, "propose")
    if conflicts:
        name, paths = conflicts[0].patch.name, ", ".join(sorted(conflicts[0].conflicts))
        raise Unbuilt(f"{name} does not fit {paths}", hint=f"leave it out with `--without {name}`")
    return [reread(o.patch, o.data) for o in outcomes if o.how not in ("empty", "left")]
