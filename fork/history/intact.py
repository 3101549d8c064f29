"""The quick answer for most fixes: no later commit came near a line that they changed."""

from collections.abc import Iterator
from dataclasses import replace

from fork.history.fix import Fix
from fork.history.messages import says_undo
from fork.history.spans import LineSpan, differences
from fork.history.survey import CommitIndex


def disturbed_part(survey: CommitIndex, fix: Fix, tip: str) -> Fix | None:
    """The part of a fix, an ancestor of `tip`, that needs following hunk by hunk."""
    paths = {path for path in fix.changes if not _is_file_intact(survey, fix, path, tip)}
    # Added and deleted files stay together, since a pair of them may be a rename.
    changes = {path: c for path, c in fix.changes.items() if path in paths or None in c}
    return replace(fix, changes=changes) if paths else None


def expect_versions(survey: CommitIndex, fix: Fix, tip: str) -> None:
    """Ask ahead for what `disturbed_part` will read."""
    if survey.graph.contains(tip, fix.commit.oid):
        for path, change in fix.changes.items():
            steps = survey.steps(path, fix.commit.oid, tip)
            if later := [
                c.new for step in steps if (c := survey.changes.get(step.oid, {}).get(path))
            ]:
                survey.versions.expect([*change, *reversed(later)])


def _is_file_intact(survey: CommitIndex, fix: Fix, path: str, tip: str) -> bool:
    change = fix.changes[path]
    steps = survey.steps(path, fix.commit.oid, tip)
    later = dict.fromkeys(survey.entry(step.oid, path) for step in steps)
    later.pop(change.new, None)
    if not later:
        return True
    if not change.new or not change.old or any(map(says_undo, steps)):
        return False
    old, new = survey.versions.of(change)
    fixed = _framed(new.data)
    marks = {mark: fixed.count(mark) for mark in _marks(old.data, new.data)}
    for entry in reversed(later):
        if not (marks and entry and entry.mode == change.new.mode):
            return False
        data = _framed(survey.versions[entry].data)
        if any(data.count(mark) != count for mark, count in marks.items()):
            return False
    return True


def _marks(old: bytes, new: bytes) -> Iterator[bytes]:
    """Texts that must go on occurring as often as they do right after the fix."""
    for before, after in differences(old, new):
        yield _with_neighbours(after)
        if removed := old[before.start : before.end].strip():
            yield max(removed.split(b"\n"), key=len).strip()


def _with_neighbours(span: LineSpan) -> bytes:
    """Out to the nearest line on each side that is not blank, or to the frame."""
    data, start, end = span
    while start and not data[start : span.start].strip():
        start = data.rfind(b"\n", 0, start - 1) + 1
    while end < len(data) and not data[span.end : end].strip():
        end = data.find(b"\n", end) + 1 or len(data)
    return b"\n" + data[start:end] + (b"" if data[span.end : end].strip() else b"\0")


def _framed(data: bytes) -> bytes:
    return b"\n" + data + b"\0"
