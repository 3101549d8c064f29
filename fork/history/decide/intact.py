"""A quick test that spares most fixes the search for reverts: their text was never touched."""

from collections.abc import Iterator

from msgspec.structs import replace

from fork.history.content.file_versions import LineSpan, differences
from fork.history.content.fix import Fix
from fork.history.index.commits import CommitIndex
from fork.history.index.messages import mentions_revert


def disturbed_part(index: CommitIndex, fix: Fix, tip: str) -> Fix | None:
    """The fix, an ancestor of `tip`, without the files in which it is intact. None if that is
    all."""
    paths = {path for path in fix.changes if not _is_file_intact(index, fix, path, tip)}
    # Added and deleted files stay together, since a pair of them may be a rename.
    changes = {path: c for path, c in fix.changes.items() if path in paths or None in c}
    return replace(fix, changes=changes) if paths else None


def _is_file_intact(index: CommitIndex, fix: Fix, path: str, tip: str) -> bool:
    """Whether every later version has the fix's text, byte for byte, as often as the fix left
    it."""
    change = fix.changes[path]
    commits = index.file_log(path, fix.commit.oid, tip)
    later = dict.fromkeys(index.entry(commit.oid, path) for commit in commits)
    later.pop(change.new, None)
    if not later:
        return True
    if not change.new or not change.old or any(map(mentions_revert, commits)):
        return False
    old, new = index.versions.of(change)
    fixed = _with_ends(new.data)
    counts = {text: fixed.count(text) for text in _texts_to_count(old.data, new.data)}
    for entry in reversed(later):
        if not (counts and entry and entry.mode == change.new.mode):
            return False
        data = _with_ends(index.versions[entry].data)
        if any(data.count(text) != count for text, count in counts.items()):
            return False
    return True


def _texts_to_count(old: bytes, new: bytes) -> Iterator[bytes]:
    """For each hunk: its new text with the lines round it, and the longest line that it removed."""
    for before, after in differences(old, new):
        yield _with_neighbours(after)
        if removed := old[before.start : before.end].strip():
            yield max(removed.split(b"\n"), key=len).strip()


def _with_neighbours(span: LineSpan) -> bytes:
    """Out to the nearest line on each side that is not blank, or to the end of the file."""
    data, start, end = span
    while start and not data[start : span.start].strip():
        start = data.rfind(b"\n", 0, start - 1) + 1
    while end < len(data) and not data[span.end : end].strip():
        end = data.find(b"\n", end) + 1 or len(data)
    return b"\n" + data[start:end] + (b"" if data[span.end : end].strip() else b"\0")


def _with_ends(data: bytes) -> bytes:
    """With a mark at each end, so that a text can be tied to the top or bottom of the file."""
    return b"\n%s\0" % data
