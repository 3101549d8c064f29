"""The other places that name the tag, such as a Dockerfile's `ARG`, and digests beside it."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from fork.errors import BadInput, Refused
from fork.overlay.config.model import Pin
from fork.overlay.overlay import CONFIG_NAME, Overlay
from fork.overlay.textfile import TextFile, split_comment

_ANY_VALUE = r"(?=[\w.+/-]{0,99}[0-9])\w(?:[\w.+/-]{0,99}\w)?"
_DIGEST = r"sha(?:256|512):(?P<hex>[0-9a-f]{6,})"
_REFERENCE = re.compile(r"(?P<name>[^\s@\"'=]*)[\"']?@[\"']?" + _DIGEST, re.IGNORECASE)
# As Helm's values and Kustomize write it, on a line of its own beside the tag's.
_DIGEST_KEY = re.compile(r"\s*\"?\w*digest\"?\s*[:=]\s*[\"']?@?" + _DIGEST, re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?<![\w$-])(\w+)(?:=|\s*[:?]=\s*|\s+=\s+)[\"']?([^\s\"']+)")
_VARIABLE = re.compile(r"\$(?:[{(](\w+)(?::?([-+])((?:\$\{\w+\}|[^}])*))?[})]|(\w+))")
_SHOWN_DIGITS = 12  # as many as `docker images` shows


class PinMatch(NamedTuple):
    line: int
    match: re.Match[str]
    tag: str | None  # which of the tags that we asked about it names


def version_of(tag: str) -> str:
    return re.sub(r"^[vV](?=[0-9])", "", tag)


def fill(template: str, tag: str) -> str:
    return template.replace("{tag}", tag).replace("{version}", version_of(tag))


def disagreements(pin: Pin, data: bytes | None, tags: Collection[str]) -> list[BadInput]:
    """Why the file does not name one of `tags` (the pin comes first) wherever the pattern fits."""
    expected = fill(pin.pattern, next(iter(tags)))
    hint = f"write `{expected}` there, or correct `pins` in fork.yaml"
    if data is None:
        return [BadInput("is listed in `pins` but does not exist", hint=hint, file=pin.file)]
    mentions = list(_mentions(pin, TextFile(data, pin.file), tags))
    if not mentions:
        return [BadInput(f"does not hold `{expected}`", hint=hint, file=pin.file)]
    return [
        BadInput(
            f"has `{match[0]}`, but the pin is `{expected}`", hint=hint, file=pin.file, line=line
        )
        for line, match, tag in mentions
        if tag is None
    ]


def repin(pin: Pin, data: bytes, old_tags: Collection[str], new_tag: str) -> bytes:
    """`data`, with `new_tag` wherever the pattern names one of `old_tags`."""
    text = TextFile(data, pin.file)
    for line, match, tag in reversed(list(_mentions(pin, text, old_tags))):
        for group in reversed(match.groupdict()) if tag is not None else ():
            row, (start, end) = text.lines[line - 1], match.span(group)
            text.lines[line - 1] = row[:start] + _value(group, new_tag) + row[end:]
    return text.render()


def _mentions(pin: Pin, text: TextFile, tags: Collection[str]) -> Iterator[PinMatch]:
    expression = _expression(pin.pattern, tags)
    for number, line in enumerate(text.lines, 1):
        for match in expression.finditer(line):
            found = match.groupdict().items()
            tag = next((t for t in tags if all(_value(g, t) == v for g, v in found)), None)
            if tag is not None or not _is_commented_out(line, match):
                yield PinMatch(number, match, tag)


def _is_commented_out(line: str, match: re.Match[str]) -> bool:
    return line[: match.start()].lstrip().startswith("#")


def _expression(pattern: str, tags: Collection[str]) -> re.Pattern[str]:
    parts = re.split(r"\{(tag|version)\}", pattern)
    # A pattern with no words of its own would take every number in the file for a pin.
    others = [_ANY_VALUE] if re.search(r"\w\w", "".join(parts[::2])) else []
    pieces = []
    for index, part in enumerate(parts):
        if index % 2:
            known = sorted({re.escape(_value(part, tag)) for tag in tags}, key=len, reverse=True)
            pieces.append(f"(?P<{part}{index}>{'|'.join(known + others)})")
        else:
            pieces.append(r"[ \t]+".join(map(re.escape, re.split(r"[ \t]+", part))))
    start = r"(?<![\w.])" if re.match(r"\w|\{(tag|version)\}", pattern) else ""
    end = "" if parts[-1] else r"(?!\w|[.+-]\w)"
    return re.compile(start + "".join(pieces) + end)


def _value(group: str, tag: str) -> str:
    return tag if group.startswith("tag") else version_of(tag)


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
    """Without comments. A file that cannot be read is for the check of the pins to report."""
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
