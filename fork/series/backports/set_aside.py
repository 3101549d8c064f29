"""The files that a backport goes on without: they conflict, and its code does not need them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fork.git.files import Tree, is_under
from fork.ledger.ledger import Ledger
from fork.patching.model import Patch
from fork.patching.rebase.series import PatchWithBase, rebase_series
from fork.series.backports.file_roles import FileRole, role_of
from fork.series.own_changes.mapped_commits import addition_of

_RANKS: dict[FileRole, int] = {"code": 0, "test": 1, "docs": 1, "CI": 1, "release notes": 2}


def files_to_set_aside(
    step: PatchWithBase,
    written: Tree,
    tree: Tree,
    renames: Mapping[str, str],
    *,
    asked_for: Sequence[str],
    test_paths: Sequence[str],
) -> dict[str, FileRole]:
    """By upstream's names. `written` is the change's files as upstream left them. Nothing is set
    aside that is the point of the change, as a test is in a fix of a test, or was `asked_for`."""
    versions = (step.base or {}) | written
    roles = {path: role_of(path, versions[path].data, test_paths) for path in step.patch.paths}
    point = min(_RANKS[role] for role in roles.values())
    spare = {
        path
        for path, role in roles.items()
        if _RANKS[role] > point and not any(_asks_for(text, path) for text in asked_for)
    }
    if not spare:
        return {}
    [outcome] = rebase_series([step], tree, carry=lambda *_: True, renames=renames)
    conflicting = {path for path in spare if renames.get(path, path) in outcome.conflicts}
    return {path: roles[path] for path in sorted(_with_other_names(step.patch, conflicting, spare))}


def set_aside_detail(paths: Iterable[str]) -> dict[str, Any]:
    """The `set_aside` entry in an `added` event's `detail`."""
    return {"set_aside": listed} if (listed := list(paths)) else {}


def set_aside_in(ledger: Ledger, name: str) -> list[str]:
    added = addition_of(ledger, name)
    return list(added.detail.get("set_aside", ())) if added else []


def _asks_for(text: str, path: str) -> bool:
    """`--path tests/` asks for tests. `--path src/` does not ask for those that lie within it."""
    name = text.removeprefix("./").strip("/")
    is_spare = any(role_of(each) != "code" for each in (name, f"{name}/file.c"))
    return is_under(path, text) and (name == path or is_spare)


def _with_other_names(patch: Patch, paths: set[str], spare: set[str]) -> set[str]:
    """A file that the change renames goes under both of its names, or under neither."""
    diffs = (d for d in patch.diffs if paths.intersection(d.paths) and spare.issuperset(d.paths))
    return {path for diff in diffs for path in diff.paths}
