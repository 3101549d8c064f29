"""Finds image digests beside the pinned tag, which keep the old image in use after a bump."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from fork.errors import BadInput, Refused
from fork.overlay.overlay import CONFIG_NAME, Overlay
from fork.overlay.pins import fill, version_of
from fork.overlay.textfile import TextFile, split_comment

_DIGEST = r"sha(?:256|512):(?P<hex>[0-9a-f]{6,})"
_REFERENCE = re.compile(r"(?P<name>[^\s@\"'=]*)[\"']?@[\"']?" + _DIGEST, re.IGNORECASE)
# As Helm's values and Kustomize write it, on a line of its own beside the tag's.
_DIGEST_KEY = re.compile(r"\s*\"?\w*digest\"?\s*[:=]\s*[\"']?@?" + _DIGEST, re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?<![\w$-])(\w+)(?:=|\s*[:?]=\s*|\s+=\s+)[\"']?([^\s\"']+)")
_VARIABLE = re.compile(r"\$(?:[{(](\w+)(?::?([-+])((?:\$\{\w+\}|[^}])*))?[})]|(\w+))")
_SHOWN_DIGITS = 12  # as many as `docker images` shows


def digest_warnings(overlay: Overlay) -> Iterator[Refused]:
    """One for each digest beside the pin's tag: in a pinned file, the Dockerfile or `image.args`.

    It names the line that holds the digest. Edits that are not yet published count.
    """
    config, tag = overlay.config, overlay.config.upstream.tag
    args = {n: fill(v, tag) for n, v in config.image.args.items()} if config.image else {}
    dockerfile = posixpath.normpath(config.image.dockerfile) if config.image else None
    paths = [*(posixpath.normpath(pin.file) for pin in config.pins), dockerfile]
    places: dict[tuple[str, int | None], str] = {}
    for path in filter(None, dict.fromkeys(paths)):
        lines = _lines(overlay, path)
        given = args if path == dockerfile else {}
        for number, digits in _digests_beside(tag, lines, given):
            if arg := next((name for name, value in given.items() if digits in value), None):
                place = CONFIG_NAME, overlay.config_file.line("image", "args", arg)
            else:
                above = (n for n in range(number, 0, -1) if digits in lines[n - 1])
                place = path, next(above, number)
            places.setdefault(place, digits)
    for (file, line), digits in places.items():
        yield Refused(
            f"the digest {digits[:_SHOWN_DIGITS]} stands beside {tag}, and decides which image "
            "is used; a bump moves only the tag",
            hint=f"make sure that it is the digest of {tag}'s image, or remove it",
            file=file,
            line=line,
        )


def _lines(overlay: Overlay, path: str) -> list[str]:
    """A file's lines without comments. Empty if it is unreadable, which another check reports."""
    try:
        data = overlay.config_file.render() if path == CONFIG_NAME else overlay.read(path)
        return [split_comment(line)[0] for line in TextFile(data or b"", path).lines]
    except BadInput:
        return []


def _digests_beside(
    tag: str, lines: Sequence[str], given: Mapping[str, str]
) -> Iterator[tuple[int, str]]:
    """The line that uses each digest, and its hex digits. `given` overrides the file's values."""
    spellings = "|".join(map(re.escape, (tag, version_of(tag))))
    names_tag = re.compile(rf"(?<![\w.])v?(?:{spellings})(?![0-9]|\.[0-9])")
    values = dict(given)
    for index, written in enumerate(lines):
        line = _expand(written, values)
        for name, value in _ASSIGNMENT.findall(line):
            values[name] = given.get(name, value)
        for match in _REFERENCE.finditer(line):
            if names_tag.search(match["name"].rpartition("/")[2].rpartition(":")[2]):
                yield index + 1, match["hex"]
        key = _DIGEST_KEY.match(line)
        if key and any(map(names_tag.search, _neighbours(lines, index))):
            yield index + 1, key["hex"]


def _neighbours(lines: Sequence[str], index: int) -> Iterator[str]:
    """The lines of the same indented block, or of the same item of a list."""
    depth = _depth(lines[index])
    for run in (reversed(lines[:index]), lines[index + 1 :]) if depth else ():
        for line in filter(None, run):
            if _depth(line) < depth:
                break
            yield line


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _expand(text: str, values: Mapping[str, str]) -> str:
    def value_of(match: re.Match[str]) -> str:
        value, word = values.get(match[1] or match[4], ""), match[3] or ""
        if match[2] == "+":
            return _expand(word, values) if value else ""
        return value or _expand(word, values)

    return _VARIABLE.sub(value_of, text)
