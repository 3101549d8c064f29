"""Only upstream's part of a patch retires. This finds the rest: the fork's own changes.

A change is upstream's if a mapped commit makes it, if the tag has it, or if `add` recorded it as
the backport's adaptation. A line counts once, and only in its place and order.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import msgspec

from fork.errors import GET_CONTENTS_HINT, BadInput
from fork.git.repository import MissingObjects, Repository
from fork.history.content.file_versions import Version, View, differences
from fork.history.model import Finding
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.patching.model import FileDiff, Patch
from fork.patching.rebase.renames import read_move
from fork.series.own_changes.mapped_commits import Claim, MappedCommits, addition_of, ask_commits
from fork.series.own_changes.parts import (
    ChangedLines,
    Part,
    bare,
    file_parts,
    printable_path,
    runs_of,
    text_of,
)

T = TypeVar("T")
_REWORDED = 0.6  # difflib's own mark for a close match


class OwnChanges(NamedTuple):
    """What retiring a patch would take out of the fork, with nothing of upstream's in its place."""

    parts: Sequence[Part] = ()
    given_up: Sequence[Part] = ()  # by the `bump --propose` that made the pending proposal

    @property
    def hold_it_back(self) -> bool:
        """Whether some of them were not given up, so that the patch may not retire."""
        return bool(Counter(self.parts) - Counter(self.given_up))


def own_changes(
    overlay: Overlay,
    ledger: Ledger,
    repository: Repository,
    patches: Sequence[Patch],
    findings: Mapping[str, Finding],
    *,
    pin: str,
    tag: str,
) -> dict[str, OwnChanges]:
    """For each patch, at the commit `tag`. Until its fix has landed there, none are looked for."""
    landed = [patch for patch in patches if findings[patch.name].history.landed]

    def find(commits: MappedCommits, patch: Patch, oids: Sequence[str]) -> OwnChanges:
        name = patch.name
        is_proposed = overlay.series.entries[name].retiring
        adapted = _adaptation(overlay, ledger, name, oids)
        accounts = _accounts(commits, patch, oids)
        if _without(adapted, accounts):
            snapshot = ledger.last_carried(name) if is_proposed else None
            known = snapshot and repository.find_commits([snapshot.commit])
            _credit_tag(commits, patch, accounts, next(iter(known or [pin])), tag)
        is_pending = is_proposed and tag == pin
        return OwnChanges(
            _without(adapted, accounts), _given_up(ledger, name) if is_pending else ()
        )

    found = _certain(repository, [(p, findings[p.name].commits) for p in landed], find)
    by_patch = dict(zip(landed, found, strict=True))
    return {patch.name: by_patch.get(patch, OwnChanges()) for patch in patches}


def changes_beyond(
    overlay: Overlay, ledger: Ledger, repository: Repository, patch: Patch, oids: Sequence[str]
) -> list[Part]:
    """What a patch does that neither these commits nor its adaptation account for."""
    adapted, claims = _adaptation(overlay, ledger, patch.name, oids), [(patch, oids)]
    return _certain(repository, claims, lambda *claim: _without(adapted, _accounts(*claim)))[0]


def adaptation_detail(repository: Repository, patch: Patch, oids: Sequence[str]) -> dict[str, Any]:
    """For an `added` event: what the new patch does that its commits do not."""
    [parts] = _certain(repository, [(patch, oids)], lambda *claim: _without([], _accounts(*claim)))
    return {"adaptation": msgspec.to_builtins(parts)} if parts else {}


def adaptation_in(event: Event) -> list[Part]:
    return _stored(event, "adaptation", list[Part]) or []


def given_up_detail(parts: Mapping[str, Sequence[Part]]) -> dict[str, Any]:
    """For a `bumped` or `retired` event: the own changes that go with each of these patches."""
    lost = {name: list(each) for name, each in parts.items() if each}
    return {"given_up": msgspec.to_builtins(lost)} if lost else {}


class _UpstreamEdit:
    """A file across a change of upstream's, and the changed lines that no run has claimed yet."""

    def __init__(self, before: Version, after: Version) -> None:
        self.versions = before, after
        self.before, self.after = (View(_lines(version.data)) for version in self.versions)

    @cached_property
    def changed(self) -> tuple[list[bytes], list[bytes]]:
        """The lines removed, and the lines added, in the file's order."""
        sides: tuple[list[bytes], list[bytes]] = [], []
        for spans in differences(*(version.data for version in self.versions)):
            for side, (data, start, end) in zip(sides, spans, strict=True):
                side += _lines(data[start:end])
        return sides

    @cached_property
    def unclaimed(self) -> list[Counter[bytes]]:
        return [Counter(side) for side in self.changed]


class _Account:
    """The changes of one section that are not yet known to be upstream's."""

    def __init__(self, section: FileDiff) -> None:
        self.section = section
        self._path = printable_path(section.paths[0])
        self._whole = list(file_parts(section, self._path))
        self._runs = [(r, list(r.old.lines), list(r.new.lines)) for r in runs_of(section)]
        self._old = View(bare([line for hunk in section.hunks for line in hunk.old]))
        self._new = View(bare([line for hunk in section.hunks for line in hunk.new]))

    def parts(self) -> Iterator[Part]:
        is_created = any(part.kind == "create" for part in self._whole)
        yield from (p for p in self._whole if not (is_created and p.text == "100644"))
        for _, removed, added in self._runs:
            yield from (Part(self._path, "remove", text_of(line)) for line in removed)
            yield from (Part(self._path, "add", text_of(line)) for line in added)

    def credit_file(self, after: Version, *, has_old_name: bool) -> None:
        self._whole = [part for part in self._whole if not _is_made(part, after, has_old_name)]

    def credit_commits(self, files: Sequence[_UpstreamEdit]) -> None:
        """Whole hunks and runs go first: two diffs of one change may pair its lines differently,
        and a copy of a line must not take the original's credit."""
        makes = cache(self._makes)
        made = [
            (file, at)
            for file in files
            for at, (run, _, _) in enumerate(self._runs)
            if makes(file, *run.hunk)
            or (
                makes(file, run.old.framed(), run.new.framed()) and not run.is_elsewhere(file.after)
            )
            or run.is_made_indented(file.before, file.after)
        ]
        if len({at for _, at in made}) == len(self._runs):  # as is usual; no diff is needed then
            self._runs = []
            return
        for file, at in made:
            for left, unclaimed in zip(self._runs[at][1:], file.unclaimed, strict=True):
                _claim(left, unclaimed)
                left.clear()
        for file in files:
            for run, removed, added in self._open_runs(file):
                _claim(removed, file.unclaimed[0])
                if self._gains(file, b"\n".join(run.new.lines)):
                    _claim(added, file.unclaimed[1])
                elif not run.is_reordered(file.after):
                    _claim_in_order(added, file)
        for file in files:
            for run, removed, _ in self._open_runs(file):
                _claim_reworded(removed, run, file)

    def credit_tag(self, file: _UpstreamEdit) -> None:
        """`file` goes from the last pin that carried the patch to the tag. A line that the tag
        lacks may only have been edited, so it is gone only if its neighbours have closed up.
        One that the tag adds is the same line only beside a neighbour that it has in the patch."""
        for run, removed, added in self._open_runs(file):
            result = run.new.framed()
            was_there = result in file.after and run.old.framed() not in file.before
            if (was_there or self._gains(file, result)) and run.new.above and run.new.below:
                removed.clear()
                added.clear()
            elif any(self._gains(file, snippet) for snippet in run.anchored(file.after)):
                added.clear()

    def _open_runs(
        self, file: _UpstreamEdit
    ) -> Iterator[tuple[ChangedLines, list[bytes], list[bytes]]]:
        for run, removed, added in self._runs:
            if (removed or added) and not run.is_elsewhere(file.after):
                yield run, removed, added

    def _gains(self, file: _UpstreamEdit, snippet: bytes) -> bool:
        """Whether the file gains the lines as often as the patch adds them."""
        needed = max(1, self._new.times(snippet) - self._old.times(snippet))
        return file.after.times(snippet) - file.before.times(snippet) >= needed

    def _makes(self, file: _UpstreamEdit, old: bytes, new: bytes) -> bool:
        return file.after.times(old) < file.before.times(old) and self._gains(file, new)


def _certain(
    repository: Repository,
    claims: Sequence[Claim],
    question: Callable[[MappedCommits, Patch, Sequence[str]], T],
) -> list[T]:
    """Like `ask_commits`, but raises where an answer cannot be had."""
    answers = ask_commits(repository, claims, question)
    if None in answers:
        name = claims[answers.index(None)][0].name
        raise MissingObjects(
            f"the file contents needed to compare {name} with its commits are missing",
            hint=GET_CONTENTS_HINT,
        )
    return [answer for answer in answers if answer is not None]


def _accounts(commits: MappedCommits, patch: Patch, oids: Sequence[str]) -> list[_Account]:
    if any(commits.is_exactly(patch, oid) for oid in oids):  # as is usual for a backport
        return []
    accounts = [_Account(section) for section in patch.diffs]
    for account in accounts:
        section, files = account.section, []
        for oid in oids:
            for before, after in commits.counterparts(patch, section, oid):
                has_old_name = section.is_rename and commits.has(oid, section.paths[-1])
                account.credit_file(after, has_old_name=has_old_name)
                files.append(_UpstreamEdit(before, after))
        account.credit_commits(files)
    return accounts


def _credit_tag(
    commits: MappedCommits, patch: Patch, accounts: Sequence[_Account], pin: str, tag: str
) -> None:
    versions, renames = commits.versions, read_move(commits.repository, [patch], pin, tag).renames
    for account in accounts:
        path, old_path = account.section.paths[0], account.section.paths[-1]
        heir = renames[path] if path in renames and renames[path] not in patch.paths else path
        before = versions[versions.objects.entry(pin, old_path)]
        after = versions[versions.objects.entry(tag, heir)]
        account.credit_file(after, has_old_name=commits.has(tag, old_path))
        account.credit_tag(_UpstreamEdit(before, after))


def _is_made(part: Part, after: Version, has_old_name: bool) -> bool:
    if after.entry is None:
        return part.kind == "delete"
    match part.kind:
        case "mode":
            return f"{after.entry.mode:o}" == part.text
        case "binary":
            return bool(part.text) and after.entry.oid.startswith(part.text)
        case "rename":
            return not has_old_name
    return part.kind == "create"


def _claim(lines: list[bytes], unclaimed: Counter[bytes]) -> None:
    """Strike from `lines` each that upstream changed too. One line of upstream's strikes one."""
    left = []
    for line in lines:
        if unclaimed[line] > 0:
            unclaimed[line] -= 1
        else:
            left.append(line)
    lines[:] = left


def _claim_in_order(added: list[bytes], file: _UpstreamEdit) -> None:
    """Like `_claim`, but only for the lines that upstream added in this order."""
    unclaimed = file.unclaimed[1]
    theirs = [line for line in file.changed[1] if unclaimed[line] > 0]
    blocks = SequenceMatcher(None, added, theirs, autojunk=False).get_matching_blocks()
    for start, _, size in reversed(blocks):
        block = added[start : start + size]
        _claim(block, unclaimed)
        added[start : start + size] = block


def _claim_reworded(removed: list[bytes], run: ChangedLines, file: _UpstreamEdit) -> None:
    """Upstream may have edited a line between the pin and the commit that removes it."""
    unclaimed, around = file.unclaimed[0], set(run.old.framed().split(b"\n"))
    for line in [line for line in removed if line not in file.before]:
        in_place = [
            other for other in +unclaimed if around & set(file.before.around(other).split(b"\n"))
        ]
        if closest := get_close_matches(line, in_place, 1, _REWORDED):
            unclaimed[closest[0]] -= 1
            removed.remove(line)


def _without(adaptation: Iterable[Part], accounts: Sequence[_Account]) -> list[Part]:
    """What the accounts leave open, less the adaptation, whose files a bump may have renamed."""
    paths = {printable_path(path) for account in accounts for path in account.section.paths}
    credit = Counter((p.path if p.path in paths else None, p.kind, p.text) for p in adaptation)
    left = []
    for part in (part for account in accounts for part in account.parts()):
        keys = ((path, part.kind, part.text) for path in (part.path, None))
        if key := next((key for key in keys if credit[key]), None):
            credit[key] -= 1
        else:
            left.append(part)
    return left


def _adaptation(overlay: Overlay, ledger: Ledger, name: str, oids: Sequence[str]) -> list[Part]:
    """It adapts one upstream change, and says nothing once the patch is mapped to another."""
    event = addition_of(ledger, name)
    if event is None or (entry := event.entry_for(name)) is None:
        return []
    now = {*oids, *map(str, overlay.map.refs(name))}
    return adaptation_in(event) if now & {*entry.commits, *entry.refs} else []


def _given_up(ledger: Ledger, name: str) -> list[Part]:
    for event in reversed(ledger.events):
        if event.kind in ("bumped", "restored") and event.entry_for(name):
            return (_stored(event, "given_up", dict[str, list[Part]]) or {}).get(name, [])
    return []


def _stored(event: Event, key: str, shape: type[T]) -> T | None:
    try:
        return msgspec.convert(event.detail[key], shape) if key in event.detail else None
    except msgspec.ValidationError as error:
        message = f"event {event.id} has a `{key}` that this version cannot read: {error}"
        raise BadInput(message, hint="upgrade forkgate") from None


def _lines(data: bytes) -> list[bytes]:
    """As `bare` gives them, by a quicker way for the usual file."""
    lines = data.split(b"\n")
    return bare(lines) if b"\r" in data else list(filter(bytes.strip, lines))
