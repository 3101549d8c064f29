import pytest

from fork.errors import Refused
from fork.overlay.consistency import require_whole
from fork.overlay.overlay import load
from tests.support.story import source


def test_a_patch_that_was_commented_out_is_given_away_by_its_map_line_and_its_file(story):
    story.carry("ours.patch", {"a.py": source("a", l5="ours = 1")})
    story.write({"patches/.old/draft.patch": "x", "patches/README": "x"})
    require_whole(load(story.folder))
    (story.folder / "series").write_text("# ours.patch\n")
    with pytest.raises(Refused) as refusal:
        require_whole(load(story.folder))
    assert str(refusal.value) == "upstream.map:1: ours.patch is not in series"
    assert refusal.value.details == ("also patches/ours.patch: is not in series",)
