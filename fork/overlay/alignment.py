"""The alignment file: how a fork that holds upstream's tree may differ from it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from fork.errors import BadInput
from fork.overlay.textfile import TextFile

DivergenceKind = Literal["add", "del"]

_WORD = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_SHAPE = "write `add|del PATH LIFETIME REASON`, as in `add fork/** permanent our overlay`"


class Declaration(NamedTuple):
    """One line of the file: paths that the fork may add to upstream's tree, or delete from it."""

    kind: DivergenceKind
    path: str  # from the top of the repository
    lifetime: str
    reason: str
    line: int
    pattern: re.Pattern[str]

    def among(self, paths: Iterable[str]) -> list[str]:
        return list(filter(self.pattern.fullmatch, paths))


class Alignment:
    def __init__(self, data: bytes, label: str) -> None:
        self.label = label
        self.declarations = [
            self._parse(line, number)
            for number, line in enumerate(TextFile(data, label).lines, 1)
            if line.strip() and not line.lstrip().startswith("#")
        ]

    def declares(self, kind: DivergenceKind, path: str) -> Declaration | None:
        fitting = (d for d in self.declarations if d.kind == kind and d.pattern.fullmatch(path))
        return next(fitting, None)

    def _parse(self, line: str, number: int) -> Declaration:
        def fault(message: str, hint: str = _SHAPE) -> BadInput:
            return BadInput(message, hint=hint, file=self.label, line=number)

        words, rest = list[str](), line
        while len(words) < 3 and (word := _WORD.match(rest)) and word[3] != "#":
            words.append(word[word.lastindex or 0])
            rest = rest[word.end() :]
        if words[0].lower() not in ("add", "del"):
            hint = f"{_SHAPE}; a change to one of upstream's files is a patch"
            raise fault(f"'{words[0]}' is neither `add` nor `del`", hint)
        if len(words) < 3 or not rest.strip():
            raise fault(f"lacks its {('path', 'lifetime', 'reason')[len(words) - 1]}")
        path = words[1].removeprefix("./").removeprefix("/")
        if path.endswith("/"):
            raise fault(f"'{words[1]}' is a folder", f"write {path}** for all that it holds")
        parts = path.split("/")
        if {"", ".", ".."} & set(parts) or "\\" in path:
            hint = "write it from the top of the repository, with / between folders"
            raise fault(f"'{words[1]}' is not a path in the repository", hint)
        if "**" in path.removesuffix("/**"):
            raise fault(f"'{words[1]}' has ** in the wrong place", "write FOLDER/** for a subtree")
        kind: DivergenceKind = "add" if words[0].lower() == "add" else "del"
        return Declaration(kind, path, words[2], rest.strip(), number, _pattern(path))


def _pattern(path: str) -> re.Pattern[str]:
    """`folder/**` is a subtree and `*` any part of one name. All else stands for itself."""
    first, *others = map(re.escape, path.removesuffix("/**").split("*"))
    # Taking each middle piece at its first place keeps a pattern of many stars from backtracking.
    middle = "".join(f"(?>[^/]*?{piece})" for piece in others[:-1])
    last = f"[^/]*{others[-1]}" if others else ""
    return re.compile(first + middle + last + ("/.+" if path.endswith("/**") else ""), re.DOTALL)
