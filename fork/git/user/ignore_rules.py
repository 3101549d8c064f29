"""Reads .gitignore files without git, for a box that has none.

Not with pathspec, which lets a rule for a folder match the files below it, and so differs from git
after a `!`.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class _IgnoreRule(NamedTuple):
    parts: list[str]  # for `fnmatch`, or `**`
    ignores: bool
    only_folders: bool


def ignored_without_git(top: Path, paths: Iterable[str]) -> set[str]:
    @cache
    def rules_in(folder: PurePosixPath) -> list[_IgnoreRule]:
        file = top / folder / ".gitignore"
        text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
        lines = (re.sub(r"(?<!\\) +$", "", line) for line in text.split("\n"))
        return [_rule(line) for line in lines if line and not line.startswith("#")]

    @cache
    def is_ignored(path: PurePosixPath) -> bool:
        """The last rule of the nearest file decides, but none reopens an ignored folder."""
        if len(path.parts) > 1 and is_ignored(path.parent):
            return True
        is_folder = (top / path).is_dir() and not (top / path).is_symlink()
        for folder in path.parents:
            for parts, ignores, only_folders in reversed(rules_in(folder)):
                if (is_folder or not only_folders) and _fits(parts, path.relative_to(folder).parts):
                    return ignores
        return False

    return {path for path in paths if is_ignored(PurePosixPath(path))}


def _rule(line: str) -> _IgnoreRule:
    pattern = line.removeprefix("!").removesuffix("/").replace("[^", "[!")
    pattern = re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], pattern)
    parts = pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]
    return _IgnoreRule(parts, not line.startswith("!"), line.endswith("/"))


def _fits(parts: Sequence[str], names: Sequence[str]) -> bool:
    if not parts or not names:
        return not parts and not names
    if parts[0] == "**":
        return len(parts) == 1 or any(_fits(parts[1:], names[n:]) for n in range(len(names)))
    return fnmatchcase(names[0], parts[0]) and _fits(parts[1:], names[1:])
