"""Signs that upstream took less than a patch carries, as against taking it and then editing it."""

import re
from collections import Counter
from collections.abc import Container
from io import BytesIO
from itertools import islice

from fork.git.files import File, Tree
from fork.patching.merge import Merge, merge_file
from fork.patching.model import Hunk
from fork.patching.placement import Text


def lacks_file_change(base: Tree, patched: Tree, upstream: Tree, path: str) -> bool:
    """The file is still as it was, or still exists, or still has its old mode."""
    old, new, now = base.get(path), patched.get(path), upstream.get(path)
    if old and new and now and now.mode == old.mode != new.mode:
        return True
    return now == old != new or bool(old and now and not new)


def could_lack(hunk: Hunk, text: Text) -> bool:
    """A quick test that spares most merges: does some run of changes still have its two
    neighbours, with nothing foreign between them, and yet not look as the patch leaves it?"""
    for run in re.finditer(r"[-+]+", hunk.tags):
        above = hunk.tags[: run.start()]
        old_at, new_at = len(above) - above.count("+"), len(above) - above.count("-")
        old_end = old_at + run[0].count("-")
        if not above or old_end == len(hunk.old):
            return True  # at the file's edge, with one neighbour only
        added = hunk.new[new_at : new_at + run[0].count("+")]
        familiar = {*hunk.old[old_at:old_end], *added}
        for at in text.find([hunk.old[old_at - 1]]):
            if text.has([*added, hunk.old[old_end]], at + 1):
                continue
            for line in islice(BytesIO(text.data[text.start_of(at + 1) :]), len(run[0]) + 1):
                if line == hunk.old[old_end]:
                    return True
                if line not in familiar:
                    break
    return False


def lacks_lines(base: File, patched: File, now: File, changed: Container[bytes]) -> bool:
    """Does a merge cleanly add a line that the file lacks, or remove one that it should not have?
    It may also add again what upstream has a few lines away, or a mere blank line.
    `changed` holds the lines that the patch adds or removes."""
    merged = Merge()
    merge_file(merged, "", "", base, now, patched)
    has, gets, wants = (
        Counter(filter(changed.__contains__, BytesIO(file.data)))
        for file in (now, merged.cautious[""], patched)
    )
    nearer = ((gets - has) & (wants - has)) + ((has - gets) & (has - wants))
    return any(re.search(rb"\w", line) for line in nearer)
