"""Finds the code of a fix that its patch does without, as when a hunk was deleted by hand.

A backport may word a change its own way, and skip one whose place the pin lacks. What it may not
do is leave a place that the fix changes as it was.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fork.context import Context
from fork.errors import Refused
from fork.git.files import File, Tree
from fork.history.audit.cosmetic import Code
from fork.history.content import file_versions
from fork.history.content.file_versions import SignedLines, View, code_lines, signed
from fork.history.model import short
from fork.history.refs.resolve import Resolved, resolve
from fork.history.refs.security import is_shipped_code
from fork.overlay.upstream_map import Ref
from fork.patching.apply.in_memory import apply_series
from fork.patching.model import FileDiff, Patch, paths_of
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.renames import read_move
from fork.series.backports.cut import extract
from fork.series.backports.file_roles import role_of
from fork.series.backports.update import left_out_by_add
from fork.series.own_changes.mapped_commits import addition_of
from fork.series.own_changes.parts import ChangedLines, bare, runs_of, telling, text_of
from fork.series.own_changes.rule import adaptation_in
from fork.series.rewrite import sharing_files

_DECLARATION = re.compile(rb"\S|\s*(?:pub |async )*(?:def|fn|function) ")
_NO_FILE = File(b"")


class FixedFile(NamedTuple):
    """What one upstream change does to a file of shipped code."""

    commit: str
    path: str  # as the pin names it
    diff: FileDiff
    before: bytes
    after: bytes


def omission(
    context: Context, pin: str, patch: Patch, refs: Sequence[Ref], series: Sequence[Patch]
) -> str | None:
    """The first change of the patch's commits that `pin` with `series` is without."""
    repository = context.upstream
    changes = [resolve(repository, ref) for ref in refs if ref.must_land]
    fix = [file for change in changes for file in _files_of(context, pin, change, patch)]
    paths = frozenset(file.path for file in fix)
    below = sharing_files(series, paths)
    built = apply_series(below, repository.read_files(pin, paths | paths_of(below)))
    added = addition_of(context.ledger, patch.name)
    parts = [part for part in (adaptation_in(added) if added else ()) if is_shipped_code(part.path)]
    sides = ([part.text.encode() for part in parts if part.kind == k] for k in ("add", "remove"))
    return next(omissions(fix, patch, below, built, _lines(*sides)), None)


def omissions(
    fix: Sequence[FixedFile],
    patch: Patch,
    series: Sequence[Patch],
    built: Tree,
    adaptation: SignedLines,
) -> Iterator[str]:
    """`built` is the pin with `series`. `adaptation` is the patch's own lines when it was cut."""
    theirs: dict[str, SignedLines] = defaultdict(SignedLines)
    for file in fix:
        theirs[file.path] += _lines_of(file.diff)
    own = {path: _lines(*edit) - theirs[path] for path, edit in patch.edits().items()}
    all_own = sum((lines for path, lines in own.items() if is_shipped_code(path)), SignedLines())
    has_lost_its_own = all_own < adaptation
    for file in fix:
        if file.diff.new.path is None and file.path in built:
            yield f"{short(file.commit)} deletes {file.path}"
        before, now = (_view(data) for data in (file.before, built.get(file.path, _NO_FILE).data))
        missing = _missing(file, fix, series)
        for run in runs_of(file.diff):
            lacked = _lines(run.new.lines, run.old.lines) & missing
            if not lacked or _is_made(run, before, now) or (all_own and _only_declares(run)):
                continue
            is_open = run.is_unmade(now) or (not own.get(file.path) and _has_place(run, now))
            if is_open or has_lost_its_own:
                yield _described(file, run, lacked)


def _files_of(context: Context, pin: str, change: Resolved, patch: Patch) -> list[FixedFile]:
    """Less those that `add` was told to leave out."""
    repository, left_out = context.upstream, left_out_by_add(patch, context.ledger)
    try:
        part = extract(repository, change, context.overlay.config.include, [])
    except Refused:  # it changes nothing that the fork ships
        return []
    whole = read_patch(part.diff, name=patch.name)
    renames = read_move(repository, [whole], change.base or pin, pin).renames
    found = []
    for diff in whole.diffs:
        new, old = diff.paths[0], diff.paths[-1]
        before, after = part.before.get(old, _NO_FILE).data, part.after.get(new, _NO_FILE).data
        if is_shipped_code(new) and role_of(new, after) == "code" and new not in left_out:
            path = renames.get(new, new)
            path = path if path in patch.paths else _home(diff, patch, whole) or path
            found.append(FixedFile(change.head, path, diff, before, after))
    return found


def _home(diff: FileDiff, patch: Patch, whole: Patch) -> str | None:
    """The file in which the patch makes these changes, if upstream has moved the code since."""
    others = {path: edit for path, edit in patch.edits().items() if path not in whole.paths}
    shared = {path: len(_lines(*edit) & _lines_of(diff)) for path, edit in others.items()}
    return max(filter(shared.__getitem__, shared), key=shared.__getitem__, default=None)


def _missing(file: FixedFile, fix: Sequence[FixedFile], series: Sequence[Patch]) -> SignedLines:
    """Its lines of code that no patch has, and that no other commit of the fix takes back."""
    missing = _lines_of(file.diff)
    for patch in series:
        missing -= _lines(*patch.edits().get(file.path, ((), ())))
    for other in (each for each in fix if each.path == file.path and each is not file):
        missing -= SignedLines(
            {(not side, line): n for (side, line), n in _lines_of(other.diff).items()}
        )
    code = _lines(*(_without_prose(file.path, data) for data in (file.after, file.before)))
    return missing & code


def _is_made(run: ChangedLines, before: View, now: View) -> bool:
    """By the pin, or by a patch whose diff pairs the lines otherwise."""
    old, new = (b"\n".join(side.lines) for side in (run.old, run.new))
    if run.is_unmade(now):
        return False
    is_gained = bool(new) and new in now and new not in before and not (old and old in now)
    return is_gained or run.new.framed() in now


def _only_declares(run: ChangedLines) -> bool:
    """An import, a constant or a helper, which a backport in other words may have no use for."""
    return not run.old.lines and bool(_DECLARATION.match(run.new.lines[0]))


def _has_place(run: ChangedLines, now: View) -> bool:
    """Whether the file has a line that the change replaces, or those between which it goes."""
    above, lines, below = map(telling, run.old)
    if not (above or lines or below):  # it writes the whole file
        return True
    neighbours = [line in now for line in (*above[-1:], *below[:1])]
    if not lines:
        return any(neighbours)
    return all(neighbours or [False]) or any(line in now for line in lines + telling(run.new.lines))


def _described(file: FixedFile, run: ChangedLines, lacked: SignedLines) -> str:
    added = [line.strip() for line in run.new.lines if _lines([line], ()) & lacked]
    verb, line = "adds" if added else "removes", max(added or run.old.lines, key=len).strip()
    return f"{short(file.commit)} {verb} `{text_of(line)}` in {file.path}"


def _without_prose(path: str, data: bytes) -> list[bytes]:
    pairs = zip(data.split(b"\n"), Code(path, data).lines, strict=False)
    return [line for line, code in pairs if code.strip()]


def _lines_of(diff: FileDiff) -> SignedLines:
    return sum((_lines(hunk.added, hunk.removed) for hunk in diff.hunks), SignedLines())


def _lines(added: Iterable[bytes], removed: Iterable[bytes]) -> SignedLines:
    sides = (Counter(code_lines(b"\n".join(side))) for side in (added, removed))
    return file_versions.telling(signed(*sides))


def _view(data: bytes) -> View:
    return View(bare(data.split(b"\n")))
