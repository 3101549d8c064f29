"""Tells an edit that changes what code does from one of its comments, layout, types or names."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, pairwise
from posixpath import splitext
from typing import NamedTuple

_QUOTED = rb""""[^"\\\n]*+(?>(?:\\.[^"\\\n]*+)*)"|'[^'\\\n]*+(?>(?:\\.[^'\\\n]*+)*)'"""
_BLOCK_QUOTES = (b'"""', b"'''")
# Strings are matched too, so that a `#` or `//` in one starts no comment.
_PYTHON_PROSE = re.compile(rb'#.*|"""(?s:.*?)"""|' + rb"'''(?s:.*?)'''|" + _QUOTED)
_C_PROSE = re.compile(rb"//.*|/\*(?s:.*?)\*/|" + _QUOTED)
_SHELL_PROSE = re.compile(rb"#(?<!\S#).*|" + _QUOTED)
_PYTHON = (".py", ".pyi", ".pyx")
_INDENTED = (*_PYTHON, ".yaml", ".yml")
_C_LIKE = re.compile(
    r"\.(?:[ch](?:c|h|pp|xx)?|cuh?|mm?|go|rs|java|kts?|scala|swift|cs|[cm]?[jt]sx?|php|proto|css)"
)
_TOKEN = re.compile(rb"%b|\w+|->|\S" % _QUOTED)
_NAME = re.compile(rb"[A-Za-z_]\w*")
_SIGNATURE = re.compile(rb"^[ \t]*(?:async )?def \w+(?:\[[^\]]*\])?\(", re.MULTILINE)
_DELIMITER = re.compile(rb"%b|->|[][(){},:=]" % _QUOTED)
_VARIABLE_TYPE = re.compile(
    rb"^([ \t]*(?!(?:else|try|except|finally|lambda)\b)[A-Za-z_][\w.]*)"
    rb": [^=\n]*[^=,(\[{\s][ \t\r]*(=(?!=)|$)",
    re.MULTILINE,
)
_CAST = re.compile(rb"\b(?:t\.|typing\.)?cast\((?:[^,\[\n]|\[[^\n]*\])+, ([^\n]*)\)")
_TYPING_LINE = re.compile(
    rb"^[ \t]*(?:(?:from|import) (?:typing\w*|__future__|collections\.abc)\b[^(\n]*"
    rb"|if [\w.]*TYPE_CHECKING:)$",
    re.MULTILINE,
)
_SCRIPT_TYPE = re.compile(
    rb"\??: (?:string|number|boolean|void|any|unknown|[A-Z][a-z]\w*)(?:<[^>\n]*>|\[\])?"
    rb"(?: \| \w+)*(?=[,);]| [={])"
)
# The ways to define a name, which stands in the text as a NUL. The last is after its type.
_BINDS = re.compile(
    rb"\b(?:def|class|as|fn|func|function|let|var|define|struct|enum)\s+\0"
    rb"|^[ \t\w.,]*\0(?:[\w, ]*:?|: [^=\n]+)=(?!=)(?!.*,$)"  # assigned, and no keyword argument
    rb"|\b(?:def|fn|func|function)\b[^(\n]*\([^)]*\0|\bfor [\w, (]*\0[\w, )]* in\b"
    rb"|(?:^|[(,])[ \t]*(?!(?:return|else|goto|raise|case|await|yield|del|assert|not|if|elif"
    rb"|while|new|from|import|with|for|in|and|or)\b)(?:\w+ +){1,4}\**\0\s*[;(\[,)=]",
    re.MULTILINE,
)
_LOOK_BACK = 400  # bytes: enough for a signature of several lines
_LONGEST_SIGNATURE, _LONGEST_TYPE = 60, 10  # in lines
_FIRST_USES = 3  # a name is defined at one of them
_DEFINITION = re.compile(rb"[ \t]*(?:@\w|(?:pub |async |export )*(?:def|class|fn|func|function) )")


class Replacement(NamedTuple):
    """The lines `old` of one version of a file became the lines `new` of the next."""

    old: range
    new: range


class Code:
    """A file's lines, with comments and docstrings left blank."""

    def __init__(self, path: str, data: bytes) -> None:
        suffix = splitext(path)[1].lower()
        self.is_indented, self._is_python = suffix in _INDENTED, suffix in _PYTHON
        if suffix in _PYTHON:
            data = _PYTHON_PROSE.sub(_blank_prose, data)
        elif _C_LIKE.fullmatch(suffix):
            data = _C_PROSE.sub(_blank_prose, data)
            data = _SCRIPT_TYPE.sub(b"", data) if suffix in (".ts", ".tsx") else data
        elif suffix not in (".md", ".rst", ".txt"):
            data = _SHELL_PROSE.sub(_blank_prose, data)
        self.data = data
        self.lines = data.split(b"\n")

    def tokens(self, lines: range) -> list[bytes]:
        """Without types, the style of quotes, or a comma that closes a list."""
        found = _TOKEN.findall(b"\n".join(self._untyped(lines)))
        following = (self.lines[at].strip()[:1] for at in range(lines.stop, len(self.lines)))
        after = [*found[1:], next(filter(None, following), b"")]
        return [
            token.replace(b"'", b'"')
            for token, then in zip(found, after, strict=False)
            if token != b"const" and not (token == b"," and then in (b")", b"]", b"}"))
        ]

    def filled(self, lines: range) -> list[int]:
        """Those of the lines that hold code."""
        return [at for at in lines if self.lines[at].strip()]

    def starts_definition(self, at: int) -> bool:
        """Whether a function, a class or a paragraph of the file's top level starts here."""
        if at and _NAME.match(self.lines[at]) and not self.lines[at - 1].strip():
            return not self.lines[at].rstrip().endswith(b":") or self.is_indented  # no C label
        above = (self.lines[up] for up in range(at - 1, -1, -1) if self.lines[up].strip())
        return bool(_DEFINITION.match(self.lines[at])) or next(above, b"")[:1] == b"}"

    def scope(self, lines: range) -> bytes:
        """The function that holds these lines."""
        ups = range(min(lines.start, len(self.lines) - 1), 0, -1)
        downs = range(max(lines.stop, lines.start + 1), len(self.lines))
        start = next((at for at in ups if self.lines[at] and self.starts_definition(at)), 0)
        end = next((at for at in downs if self.lines[at] and self.starts_definition(at)), None)
        return b"\n".join(self.lines[start:end])

    def nesting(self, lines: range) -> list[int]:
        """For each statement here and the next: is it deeper than the one before, or shallower?"""
        first, last = (bisect_left(self._statements, at) for at in (lines.start, lines.stop))
        depths = [_indent(self.lines[at]) for at in self._statements[max(0, first - 1) : last + 1]]
        return [(b > a) - (b < a) for a, b in pairwise(depths)]

    def _untyped(self, lines: range) -> list[bytes]:
        if not self._is_python or not lines:
            return self.lines[lines.start : lines.stop]
        above = range(lines.start, max(-1, lines.start - _LONGEST_SIGNATURE), -1)
        start = next((at for at in above if _SIGNATURE.match(self.lines[at])), lines.start)
        text = _without_annotations(b"\n".join(self.lines[start : lines.stop + _LONGEST_TYPE]))
        return text.split(b"\n")[lines.start - start : lines.stop - start]

    @cached_property
    def _statements(self) -> list[int]:
        """The lines that start outside any bracket."""
        found, depth = [], 0
        for at, line in enumerate(re.sub(_QUOTED, b'""', self.data).split(b"\n")):
            if depth <= 0 and line.strip():
                found.append(at)
            depth = max(0, depth + sum(map(line.count, b"([{")) - sum(map(line.count, b")]}")))
        return found


# The commit's other files that held a name, as they were: one may be where it was defined.
FilesWith = Callable[[bytes], Iterable[Code]]


def is_cosmetic(
    edit: Replacement, before: Code, after: Code, others: FilesWith = lambda _: ()
) -> bool:
    was, now = before.tokens(edit.old), after.tokens(edit.new)
    if not was and not now:
        return True
    if was != now and len(before.filled(edit.old)) != len(after.filled(edit.new)):
        was, now = _unwrapped(was), _unwrapped(now)
    if len(was) != len(now):
        return False
    pairs = {(old, new) for old, new in zip(was, now, strict=True) if old != new}
    if not all(_is_rename(old, new, edit, before, after, others) for old, new in pairs):
        return False
    if not before.is_indented or _depths(before, edit.old) == _depths(after, edit.new):
        return True
    return before.nesting(edit.old) == after.nesting(edit.new)


def swaps_names(edit: Replacement, before: Code, after: Code) -> bool:
    """Whether an edit changes only names, each to one that the file did not have."""
    was, now = before.tokens(edit.old), after.tokens(edit.new)
    return len(was) == len(now) and all(
        _NAME.fullmatch(old) and _NAME.fullmatch(new) and not any(_uses(before.data, new))
        for old, new in zip(was, now, strict=True)
        if old != new
    )


def _unwrapped(tokens: list[bytes]) -> list[bytes]:
    """Without what wrapping a statement over more lines adds to it."""
    joined = b"\0".join(token for token in tokens if token not in (b"(", b")", b"\\"))
    return joined.replace(b'"\0"', b"").split(b"\0")


def _is_rename(
    old: bytes, new: bytes, edit: Replacement, before: Code, after: Code, others: FilesWith
) -> bool:
    """A name that was defined is gone, and a fresh one has its place. Calling `max` for `min`, or
    reading another variable, is no rename."""
    if not (_NAME.fullmatch(old) and _NAME.fullmatch(new)):
        # A string that is filled in from names, as an f-string is.
        if b"{" not in old or _NAME.sub(b"_", old) != _NAME.sub(b"_", new):
            return False
        names = set(zip(_NAME.findall(old), _NAME.findall(new), strict=True))
        return all(a == b or _is_rename(a, b, edit, before, after, others) for a, b in names)
    was, now = before.scope(edit.old), after.scope(edit.new)
    if any(_uses(now, old)) or any(_uses(was, new)):
        return False
    if _defines(was, old):
        return True
    if any(_uses(after.data, old)) or any(_uses(before.data, new)):
        return False
    files = (code.data for code in chain([before], others(old)))
    return any(_defines(data, old) and not any(_uses(data, new)) for data in files)


def _uses(text: bytes, name: bytes) -> Iterator[int]:
    """Where each use of a name ends. In a string it is no use."""
    for found in re.finditer(name + rb"\b", text):
        lead = text[text.rfind(b"\n", 0, found.start()) + 1 : found.start()]
        if not re.search(rb"""["']|\w$""", re.sub(_QUOTED, b" ", lead)):
            yield found.end()


def _defines(text: bytes, name: bytes) -> bool:
    for end in islice(_uses(text, name), _FIRST_USES):
        above, below = text[max(0, end - _LOOK_BACK) : end - len(name)], text[end:].partition(b"\n")
        if _BINDS.search(above + b"\0" + below[0]):
            return True
    return False


def _depths(code: Code, lines: range) -> list[int]:
    return [_indent(code.lines[at]) for at in code.filled(lines)]


def _indent(line: bytes) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())


def _blank_prose(found: re.Match[bytes]) -> bytes:
    text = found[0]
    if text[0] in b"#/" or (text.startswith(_BLOCK_QUOTES) and _is_docstring(found)):
        return b"\n" * text.count(b"\n")
    return text


def _is_docstring(found: re.Match[bytes]) -> bool:
    """A string that is a whole statement, and no argument or value."""
    data, start = found.string, found.start()
    line_start = data.rfind(b"\n", 0, start) + 1
    above = data[max(0, line_start - _LOOK_BACK) : line_start].rstrip()
    is_alone = not data[line_start:start].strip(b" \trRuU")
    return is_alone and not above.endswith((b",", b"(", b"[", b"=", b"+", b"\\"))


def _without_annotations(data: bytes) -> bytes:
    pieces, kept_from = [], 0
    for signature in _SIGNATURE.finditer(data):
        for start, end in _annotations(data, signature.end()):
            if start >= kept_from:
                pieces += [data[kept_from:start], b"\n" * data.count(b"\n", start, end)]
                kept_from = end
    data = _VARIABLE_TYPE.sub(_without_type, b"".join([*pieces, data[kept_from:]]))
    return _CAST.sub(rb"\1", _TYPING_LINE.sub(b"", data))


def _without_type(found: re.Match[bytes]) -> bytes:
    return found[1] + b" " + found[2]


def _annotations(data: bytes, start: int) -> Iterator[tuple[int, int]]:
    """The spans of the annotations in the signature whose parameters begin at `start`."""
    depth, opened = 1, None
    for found in _DELIMITER.finditer(data, start):
        token = found[0]
        ends = token == b":" if depth == 0 else depth == 1 and token in (b",", b"=", b")")
        if ends and opened is not None:
            yield opened, found.start()
            opened = None
        if ends and depth == 0:
            return
        if (token, depth) in ((b":", 1), (b"->", 0)):
            opened = found.start()
        depth += (token in (b"(", b"[", b"{")) - (token in (b")", b"]", b"}"))
