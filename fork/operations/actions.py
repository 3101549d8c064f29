"""What a bump does with a patch, decided from what history and the files say."""

from enum import StrEnum
from typing import Literal, NamedTuple

from fork.patching.rebase.content import Content

Choice = Literal["propose", "keep"]


class Action(StrEnum):
    PROPOSE = "propose"
    KEEP = "keep"
    CONFLICT = "conflict"
    REVIEW = "review"


class PatchFacts(NamedTuple):
    landed: bool
    content: Content
    missing: bool  # the patch, or some hunk of it, is plainly not in the tag
    choice: Choice | None = None
    has_own_changes: bool = False  # retiring it would lose changes that are not upstream's


def signs_disagree(signs: PatchFacts) -> bool:
    if not signs.landed:
        return signs.content is Content.PRESENT
    is_unclear = signs.content in (Content.APPLIES, Content.AMBIGUOUS)
    return signs.missing or signs.has_own_changes or is_unclear


def is_carried(signs: PatchFacts) -> bool:
    """Whether to try carrying it. No choice proposes a patch whose fix has not landed."""
    if not signs.landed:
        return True
    return signs_disagree(signs) if signs.choice is None else signs.choice == "keep"


def action_for(signs: PatchFacts, *, conflicts: bool, nothing_left: bool) -> Action:
    """`conflicts` and `nothing_left` are what came of trying to carry it."""
    if not is_carried(signs):
        return Action.PROPOSE
    if nothing_left or (signs_disagree(signs) and not (signs.landed and signs.choice)):
        return Action.REVIEW
    return Action.CONFLICT if conflicts else Action.KEEP
