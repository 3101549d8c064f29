"""Signs that upstream took less than a patch carries, as against taking it and then editing it."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from io import BytesIO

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
    for old_at, old_end, added in hunk.runs():
        familiar = [*hunk.old[old_at:old_end], *added]
        at_edge = old_at == 0 or old_end == len(hunk.old)  # of the file, with one neighbour only
        if at_edge or _is_unmade(text, hunk.old[old_at - 1], hunk.old[old_end], added, familiar):
            yield from (line for line in familiar if re.search(rb"\w", line))


def _is_unmade(
    text: Text, above: bytes, below: bytes, added: list[bytes], familiar: list[bytes]
) -> bool:
    known = set(familiar)
    for at in (at for line in known | {below} for at in text.find([above, line])):
        if not text.has([*added, below], at + 1):
            nearby = text.lines[at + 1 : at + len(familiar) + 2]
            if next((x for x in nearby if x == below or x not in known), None) == below:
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
