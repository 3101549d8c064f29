"""Matches a Dockerfile's sources against the build context, by Docker's rules for wildcards."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from fork.gate.images import dockerfile
from fork.gate.images.dockerfile_words import UNKNOWN
from fork.overlay.overlay import Overlay

_WILDCARD = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])+\]|.", re.DOTALL)


def context_of(overlay: Overlay) -> str:
    """The build context's folder. Like every path here, it is relative to the overlay."""
    return overlay.shortest(overlay.config.image.context) if overlay.config.image else "."


def in_context(overlay: Overlay, path: str) -> str | None:
    """A path as the Dockerfile would name it, if it is in the context."""
    inside = posixpath.relpath(overlay.root / path, overlay.root / context_of(overlay))
    return None if inside.split("/")[0] == ".." else inside


def ignore_file(overlay: Overlay) -> str:
    return overlay.shortest(f"{context_of(overlay)}/.dockerignore")


def excluded(overlay: Overlay, paths: Iterable[str]) -> list[str]:
    """Those that .dockerignore keeps from the builder."""
    from docker.utils.build import PatternMatcher

    lines = (overlay.read(ignore_file(overlay)) or b"").decode("utf-8-sig", "replace").splitlines()
    rules = PatternMatcher([line.strip() for line in lines if not line.startswith("#")])
    return [path for path in paths if rules.matches(cast(Any, in_context(overlay, path) or path))]


def paths(overlay: Overlay, data: bytes) -> list[str]:
    """The files and folders that a Dockerfile may take."""
    return sorted({path for each in patterns(overlay, data) for path in found_by(overlay, each)})


def found_by(overlay: Overlay, pattern: str) -> list[str]:
    return [*map(overlay.shortest, _find(overlay.root, context_of(overlay), pattern.split("/")))]


def patterns(overlay: Overlay, data: bytes, *, only_certain: bool = False) -> list[str]:
    """What a Dockerfile copies, as globs in the context. `*` stands for what is unknown."""
    args = overlay.config.image.args if overlay.config.image else {}
    # These differ from one arm or machine to the next.
    steady = {n: re.sub(r"\{(tag|version)\}|\$\{\w+\}", UNKNOWN, v) for n, v in args.items()}
    sources = (dockerfile.required if only_certain else dockerfile.copied)(data, steady)
    return [*map(_pattern, sources)]


def matches(pattern: str, path: str) -> bool:
    parts, names = pattern.split("/"), path.split("/")
    return len(parts) == len(names) and all(map(_fits, parts, names))


def _pattern(source: str) -> str:
    """A folder counts with all that it holds, so one `*` also covers a value with slashes."""
    known, *unknown = re.split(rf"{UNKNOWN}|\*\*", source, maxsplit=1)
    # As for the builder, neither `/` nor `..` leads out of the context.
    return posixpath.normpath("/" + known + "*" * len(unknown)).lstrip("/") or "."


def _find(root: Path, folder: str, parts: list[str]) -> Iterator[str]:
    if parts in ([], ["."]):
        yield posixpath.normpath(folder)
        return
    try:
        names = [child.name for child in (root / folder).iterdir()]
    except OSError:
        return
    for name in names:
        if name != ".git" and _fits(parts[0], name):
            yield from _find(root, f"{folder}/{name}", parts[1:])


def _fits(part: str, name: str) -> bool:
    """By Go's `filepath.Match`: a `*` takes a leading dot, and `[^a]` is the negation."""
    try:
        expression = "".join(map(_expression, _WILDCARD.findall(part)))
        return part == name or bool(re.fullmatch(expression, name, re.DOTALL))
    except re.error:
        return True  # such as a range that runs backwards


def _expression(piece: str) -> str:
    if len(piece) > 2:
        members = re.findall(r"\\.|.", piece[1:-1], re.DOTALL)
        return f"[{''.join(m if m in ('^', '-') else re.escape(m[-1]) for m in members)}]"
    return {"*": ".*", "?": "."}.get(piece) or re.escape(piece[-1])
