"""`fork status`: what a bump would do, with nothing changed."""

from pathlib import Path

from fork.context import upstream_of
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import load
from fork.series.bump_plan import BumpPlan, BumpPlanner


def status(root: Path, tag: str | None, *, offline: bool) -> BumpPlan:
    overlay = load(root)
    repository = upstream_of(overlay, offline=offline)
    survey = BumpPlanner(overlay, Ledger(overlay), repository, tag or overlay.config.upstream.tag)
    return survey.standing(survey.rebase({}))
