"""`fork status`: what a bump would do, with nothing changed."""

from fork.context import Context
from fork.series.bump_plan import BumpPlan, BumpPlanner


def status(context: Context, tag: str | None = None) -> BumpPlan:
    """Against the pin, unless `tag` is given."""
    planner = BumpPlanner(context, tag or context.overlay.config.upstream.tag)
    return planner.plan(planner.rebase({}))
