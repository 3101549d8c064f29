"""Signs that upstream took less than a patch carries, as against taking it and then editing it."""

import re
from collections import Counter
from collections.abc import Container, Iterator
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


def doubtful_lines(hunk: Hunk, text: Text) -> Iterator[bytes]:
    """A quick test that spares most merges. It gives the lines of each run of changes that still
    has its two neighbours, with nothing foreign between them, yet is not as the patch has it."""
    for run in re.finditer(r"[-+]+", hunk.tags):
        above = hunk.tags[: run.start()]
        old_at, new_at = len(above) - above.count("+"), len(above) - above.count("-")
        old_end = old_at + run[0].count("-")
        added = hunk.new[new_at : new_at + run[0].count("+")]
        familiar = [*hunk.old[old_at:old_end], *added]
        at_edge = not above or old_end == len(hunk.old)  # of the file, with one neighbour only
        if at_edge or _is_unmade(text, hunk.old[old_at - 1], hunk.old[old_end], added, familiar):
            yield from (line for line in familiar if re.search(rb"\w", line))


def _is_unmade(
    text: Text, above: bytes, below: bytes, added: list[bytes], familiar: list[bytes]
) -> bool:
    for at in text.find([above]):
        if not text.has([*added, below], at + 1):
            following = BytesIO(text.data)
            following.seek(text.start_of(at + 1) or 0)
            nearby = islice(following, len(familiar) + 1)
            if next((x for x in nearby if x == below or x not in familiar), None) == below:
                return True
    return False


def lacks_lines(base: File, patched: File, now: File, doubtful: Container[bytes]) -> bool:
    """Does a merge cleanly add one of these lines that the file lacks, or remove one that it should
    not have? It may also add again what upstream has a few lines away."""

    def counted(file: File) -> Counter[bytes]:
        return Counter(filter(doubtful.__contains__, BytesIO(file.data)))

    has, wants = counted(now), counted(patched)
    if has == wants:
        return False
    merged = Merge()
    merge_file(merged, "", "", base, now, patched)
    gets = counted(merged.cautious[""])
    return bool((gets - has) & (wants - has) or (has - gets) & (has - wants))
