"""The other places that name the pinned tag, such as a Dockerfile's `ARG`: checks and moves
them."""

import re
from collections.abc import Collection, Iterator

from fork.errors import BadInput
from fork.overlay.config.model import Pin
from fork.overlay.textfile import TextFile

_ANY_VALUE = r"(?=[\w.+/-]{0,99}[0-9])\w(?:[\w.+/-]{0,99}\w)?"
# Numbers that one separator joins. A digit in a name, as in x264-1.2, starts none.
_NUMBERS = re.compile(r"(?<![0-9])(?<![A-UW-Za-uw-z])(?=([0-9]+([._-])[0-9]+(?:\2[0-9]+)*))")


def version_of(tag: str) -> str:
    """The tag without its leading v."""
    return re.sub(r"^[vV](?=[0-9])", "", tag)


def number_in(tag: str) -> str:
    """The tag from its version number on, with dots: 1.2.0 for pool_1_2_0 and release/v1.2.0."""
    runs = _NUMBERS.finditer(tag)
    if not (run := max(runs, key=lambda run: run[1].count(run[2]), default=None)):
        return version_of(tag)
    return run[1].replace(run[2], ".") + tag[run.end(1) :]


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
            spelling = _spellings(group, tag or "").index(match[group])
            text.lines[line - 1] = row[:start] + _spellings(group, new_tag)[spelling] + row[end:]
    return text.render()


def _matches(
    pin: Pin, text: TextFile, tags: Collection[str]
) -> Iterator[tuple[int, re.Match[str], str | None]]:
    """Each place that fits the pattern: its line, its match, and which of `tags` it names."""
    expression = _expression(pin.pattern, tags)
    for number, line in enumerate(text.lines, 1):
        for match in expression.finditer(line):
            found = match.groupdict().items()
            tag = next((t for t in tags if all(v in _spellings(g, t) for g, v in found)), None)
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
            values = {re.escape(value) for tag in tags for value in _spellings(part, tag)}
            known = sorted(values, key=len, reverse=True)
            pieces.append(f"(?P<{part}{index}>{'|'.join(known + others)})")
        else:
            pieces.append(r"[ \t]+".join(map(re.escape, re.split(r"[ \t]+", part))))
    start = r"(?<![\w.])" if re.match(r"\w|\{(tag|version)\}", pattern) else ""
    end = "" if parts[-1] else r"(?!\w|[.+-]\w)"
    return re.compile(start + "".join(pieces) + end)


def _spellings(group: str, tag: str) -> list[str]:
    """A file may hold {version} either way, and keeps the way that it has."""
    return [tag] if group.startswith("tag") else [version_of(tag), number_in(tag)]
