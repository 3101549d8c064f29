import itertools

import pytest

from fork.patching.rebase.content import Content
from fork.series.bump_plan import Action, PatchFacts, action_for

# landed, content, missing, choice, what came of carrying it, action
TABLE = [
    (True, "present", False, None, None, "propose"),
    (True, "changed", False, None, None, "propose"),
    (True, "changed", True, None, None, "review"),
    (True, "changed", True, None, "conflict", "review"),
    (True, "applies", True, None, None, "review"),
    (True, "ambiguous", False, None, None, "review"),
    (True, "applies", True, "propose", None, "propose"),
    (True, "applies", True, "keep", None, "keep"),
    (True, "changed", False, "keep", "conflict", "conflict"),
    (True, "present", False, "keep", "empty", "review"),
    (False, "applies", True, None, None, "keep"),
    (False, "ambiguous", True, None, None, "keep"),
    (False, "changed", True, None, None, "keep"),
    (False, "changed", False, None, "conflict", "conflict"),
    (False, "changed", False, None, "empty", "review"),
    (False, "present", False, None, "empty", "review"),
]


@pytest.mark.parametrize(("landed", "content", "missing", "choice", "came", "action"), TABLE)
def test_action(landed, content, missing, choice, came, action):
    signs = PatchFacts(landed, Content(content), missing, choice)
    assert action_for(signs, conflicts=came == "conflict", nothing_left=came == "empty") == action


def test_nothing_proposes_a_fix_that_has_not_landed():
    both = (True, False)
    for content, missing, choice, conflicts, empty in itertools.product(
        Content, both, (None, "keep", "propose"), both, both
    ):
        signs = PatchFacts(False, content, missing, choice)
        assert action_for(signs, conflicts=conflicts, nothing_left=empty) is not Action.PROPOSE
