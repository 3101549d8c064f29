"""What `add --update` asks of the patch that it replaces: how was it cut, and what would go?"""

import re
from collections.abc import Sequence
from posixpath import basename
from typing import Any

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.commits import read_changes, read_commits
from fork.git.repository import Repository
from fork.history.content.fix import paths_that_count
from fork.history.refs.resolve import Resolved
from fork.history.refs.security import is_shipped_code
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.series import find_name
from fork.overlay.upstream_map import Ref
from fork.patching.model import Patch
from fork.series.backports.carried import own_refs
from fork.series.own_changes.mapped_commits import addition_of
from fork.series.own_changes.parts import part_lines
from fork.series.own_changes.rule import changes_beyond
from fork.series.patches import patches_of

LEFT_OUT_NAMED = 5  # files, in a patch's header


def split_series(
    overlay: Overlay, update: str | None
) -> tuple[list[Patch], Patch | None, list[Patch]]:
    """The carried patches below the new one, the one that it replaces, and those above."""
    series = patches_of(overlay, overlay.series.carried)
    if update is None:
        return series, None, []
    name = find_name(update, overlay.series.entries)
    if overlay.series.entries[name].retiring:
        hint = f"to carry it again first, run `fork restore {name}`"
        raise Refused(f"{name} is proposed for retirement", hint=hint)
    at = [patch.name for patch in series].index(name)
    return series[:at], series[at], series[at + 1 :]


def require_nothing_lost(context: Context, old: Patch, new: Patch, change: Resolved) -> None:
    """Edits by hand can be told only while upstream has the commits that `add` cut `old` from."""
    overlay, ledger, repository = context.overlay, context.ledger, context.upstream
    way_out = "nothing was changed; to replace it all the same, give --discard-edits"
    if not set(map(basename, paths_that_count(old.paths))) & set(map(basename, new.paths)):
        raise Refused(f"{change.ref.text} shares no file with {old.name}", hint=way_out)
    was = _cut_from(ledger, old)
    if was and len(repository.find_commits(was)) == len(was):
        oids = list(dict.fromkeys([*was, *(commit.oid for commit in change.commits)]))
        if parts := changes_beyond(overlay, ledger, repository, old, oids):
            message = f"{old.name} has changes of your own, which cutting it again would lose"
            raise Refused(message, details=part_lines(parts), hint=way_out)


def source_of(overlay: Overlay, name: str) -> Ref:
    """The one upstream change that a patch can be cut from again."""
    refs = own_refs(overlay, name)
    if len(refs) != 1 or refs[0].kind == "security":
        raise BadInput(
            f"{name} is not mapped to one commit or pull request",
            hint=f"say what to cut it from: `fork add REF --update {name}`",
            file=overlay.map.label,
            line=overlay.map.line(name),
        )
    return refs[0]


def left_out_of(patch: Patch, ledger: Ledger, repository: Repository) -> list[str]:
    """The files of its commits that a patch does without. Its header names only the first few,
    but a pull request's old commits may be gone."""
    oids = repository.find_commits(_cut_from(ledger, patch)).values()
    changes = read_changes(repository, read_commits(repository, list(oids)).values())
    listed = note_in(patch, "Left-out").split(", ")
    paths = {path for each in changes.values() for path in each}.union(filter(None, listed))
    kept = {basename(path) for path in patch.paths}  # the pin may have them elsewhere
    return sorted(path for path in paths if basename(path) not in kept)


def left_out_detail(paths: Sequence[str]) -> dict[str, Any]:
    """For an `added` event: the code that the patch's header has no room to name."""
    unnamed = list(filter(is_shipped_code, paths[LEFT_OUT_NAMED:]))
    return {"left_out": unnamed} if unnamed else {}


def left_out_by_add(patch: Patch, ledger: Ledger) -> set[str]:
    """Unlike `left_out_of`, not the code that was taken out of the patch afterwards."""
    added = addition_of(ledger, patch.name)
    return {
        *note_in(patch, "Left-out").split(", "),
        *(added.detail if added else {}).get("left_out", ()),
    }


def note_in(patch: Patch, label: str) -> str:
    """What `add` wrote after a label in a patch's header."""
    found = re.search(rf"^{label}: (.*)", patch.header, re.MULTILINE)
    return found[1] if found else ""


def _cut_from(ledger: Ledger, patch: Patch) -> Sequence[str]:
    added = addition_of(ledger, patch.name)
    entry = added.entry_for(patch.name) if added else None
    return entry.commits if entry else ()
