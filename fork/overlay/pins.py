"""The other places that name the pinned tag, such as a Dockerfile's `ARG`: checks and moves
them."""

import re
from collections.abc import Collection, Iterator

from fork.errors import BadInput
from fork.overlay.config.model import Pin
from fork.overlay.textfile import TextFile

_ANY_VALUE = r"(?=[\w.+/-]{0,99}[0-9])\w(?:[\w.+/-]{0,99}\w)?"


def version_of(tag: str) -> str:
    """The tag without its leading v."""
    return re.sub(r"^[vV](?=[0-9])", "", tag)


def fill(template: str, tag: str) -> str:
    return template.replace("{tag}", tag).replace("{version}", version_of(tag))


def disagreements(pin: Pin, data: bytes | None, tags: Collection[str]) -> list[BadInput]:
    """Why the file does not name one of `tags` (the pin comes first) wherever the pattern fits."""
    expected = fill(pin.pattern, next(iter(tags)))
    hint = f"write `{expected}` there, or correct `pins` in fork.yaml"
    if data is None:
        return [BadInput("is listed in `pins` but does not exist", hint=hint, file=pin.file)]
    matches = list(_matches(pin, TextFile(data, pin.file), tags))
    if not matches:
        return [BadInput(f"does not hold `{expected}`", hint=hint, file=pin.file)]
    return [
        BadInput(
            f"has `{match[0]}`, but the pin is `{expected}`", hint=hint, file=pin.file, line=line
        )
        for line, match, tag in matches
        if tag is None
    ]


def repin(pin: Pin, data: bytes, old_tags: Collection[str], new_tag: str) -> bytes:
    """`data`, with `new_tag` wherever the pattern names one of `old_tags`."""
    text = TextFile(data, pin.file)
    for line, match, tag in reversed(list(_matches(pin, text, old_tags))):
        for group in reversed(match.groupdict()) if tag is not None else ():
            row, (start, end) = text.lines[line - 1], match.span(group)
            text.lines[line - 1] = row[:start] + _value(group, new_tag) + row[end:]
    return text.render()


def _matches(
    pin: Pin, text: TextFile, tags: Collection[str]
) -> Iterator[tuple[int, re.Match[str], str | None]]:
    """Each place that fits the pattern: its line, its match, and which of `tags` it names."""
    expression = _expression(pin.pattern, tags)
    for number, line in enumerate(text.lines, 1):
        for match in expression.finditer(line):
            found = match.groupdict().items()
            tag = next((t for t in tags if all(_value(g, t) == v for g, v in found)), None)
            is_commented_out = line[: match.start()].lstrip().startswith("#")
            if tag is not None or not is_commented_out:
                yield number, match, tag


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
