"""Line ends where a diff does not tell its file's own, or where upstream has converted them."""

import re
from collections.abc import Sequence

from fork.patching.apply.placement import HunkFailed, Text, place
from fork.patching.model import FileDiff, Hunk
from fork.patching.parse.binary import is_blob

_LF, _CRLF = b"\n", b"\r\n"


def hunks_for(diff: FileDiff, data: bytes) -> Sequence[Hunk]:
    """The diff's hunks. If saving hid their line ends, they take those of the file `data`."""
    if not diff.hides_line_ends:
        return diff.hunks
    if _CRLF not in data:
        return _restoring(diff) if diff.is_flipped and not data else diff.hunks
    usual = _CRLF if 2 * data.count(_CRLF) >= data.count(_LF) else _LF
    lines, plain = Text(data).lines, Text(data.replace(_CRLF, _LF))
    hunks = []
    for hunk in diff.hunks:
        try:
            at = place(plain, hunk)
        except HunkFailed:
            hunks.append(_all_ending(hunk, usual))
        else:
            hunks.append(_ending_like(hunk, lines[at : at + len(hunk.old)], usual))
    return hunks


def converted_like(new: bytes, old: bytes, patched: bytes) -> tuple[bytes, bytes]:
    """`old` and `patched` with the line ends of `new`, if upstream changed them all."""
    end = _only_end(new)
    if end is None or _only_end(old) == end or _LF not in old or b"\0" in old + new:
        return old, patched
    return re.sub(rb"\r?\n", end, old), re.sub(rb"\r?\n", end, patched)


def _only_end(data: bytes) -> bytes | None:
    """None if the file has lines of both kinds, or none."""
    if _CRLF not in data:
        return _LF if _LF in data else None
    return _CRLF if data.count(_CRLF) == data.count(_LF) else None


def _restoring(diff: FileDiff) -> Sequence[Hunk]:
    """Hunks that bring a deleted file back. Only git's id for it tells how its lines ended."""
    hunks = [_all_ending(hunk, _CRLF) for hunk in diff.hunks]
    data = b"".join(line for hunk in hunks for line in hunk.new)
    return hunks if is_blob(data, diff.new.blob) else diff.hunks


def _all_ending(hunk: Hunk, end: bytes) -> Hunk:
    old, new = ([line.replace(_LF, end) for line in side] for side in (hunk.old, hunk.new))
    return hunk._replace(old=old, new=new)


def _ending_like(hunk: Hunk, old: list[bytes], usual: bytes) -> Hunk:
    """A new line ends like the line that it replaces, or else like the one above it."""
    ends = [_CRLF if line.endswith(_CRLF) else _LF if line.endswith(_LF) else usual for line in old]
    new: list[bytes] = []
    at = 0
    for run in re.findall(r" |[-+]+", hunk.tags):
        following = at + len(run) - run.count("+")
        for number in range(len(run) - run.count("-")):
            model = max(min(at + number, following - 1), 0)
            new.append(hunk.new[len(new)].replace(_LF, ends[model] if ends else usual))
        at = following
    return hunk._replace(old=old, new=new)
