"""Edits the `workarounds` of fork.yaml as text, so that all else stays as the user wrote it.

Each edit is read back, and is refused unless it changed the one entry and nothing more.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
import yaml
from msgspec.structs import replace

from fork.errors import BadInput
from fork.overlay.config.file import ConfigFile
from fork.overlay.config.workarounds import Workaround
from fork.overlay.textfile import TextFile, moved_index

_KEY = "workarounds"


class WrittenEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """How an entry was written, and among what. The ledger stores this."""

    section: Sequence[str] = ()  # the lines of `workarounds`; none if that was written in braces
    start: int = 0
    stop: int = 0


def set_retiring(data: bytes, name: str, retiring: bool) -> bytes:
    section = _Section(data)
    if section.entries[name].retiring == retiring:
        return data
    wanted = section.entries | {name: replace(section.entries[name], retiring=retiring)}
    if retiring and section.file.value(_KEY, name, "retiring"):
        data = section.edited(lambda: section.delete(_KEY, name, "retiring"), section.entries)
        section = _Section(data)
    if retiring:
        return section.edited(lambda: section.mark(name), wanted)
    return section.edited(lambda: section.delete(_KEY, name, "retiring"), wanted)


def written(data: bytes, name: str) -> WrittenEntry:
    """A workaround's entry as it was typed, without `retiring`."""
    section = _Section(set_retiring(data, name, False))
    if section.is_flow(_KEY):
        return WrittenEntry()
    rows, own = section.rows(), section.rows_of(name)
    lines = section.text.lines[rows.start : rows.stop]
    return WrittenEntry(lines, own.start - rows.start, own.stop - rows.start)


def remove(data: bytes, name: str) -> bytes:
    section = _Section(data)
    others = {other: each for other, each in section.entries.items() if other != name}
    return section.edited(lambda: section.remove(name), others)


def put_back(data: bytes, name: str, workaround: Workaround, was: WrittenEntry) -> bytes:
    """Restores an entry: as it was typed if that still fits, or else on one line."""
    section, plain = _Section(data), _Section(data)
    wanted = section.entries | {name: workaround}
    with suppress(BadInput):
        return section.edited(lambda: section.insert_as_written(was), wanted)
    entry = json.dumps({name: msgspec.to_builtins(workaround)}, ensure_ascii=False)[1:-1]
    return plain.edited(lambda: plain.insert_first(entry), wanted)


class _Section:
    """For one edit: `file` says where things stood in `text` before it."""

    def __init__(self, data: bytes) -> None:
        self.file = ConfigFile(data)
        self.text = TextFile(data, self.file.label)
        self.entries = self.file.config.workarounds

    def edited(self, edit: Callable[[], None], wanted: dict[str, Workaround]) -> bytes:
        with suppress(BadInput, LookupError):  # a key that `<<` brought in has no place of its own
            edit()
            data = self.text.render()
            if ConfigFile(data).config == replace(self.file.config, workarounds=wanted):
                return data
        hint = "write each workaround out in full, with no &anchor, *alias or `<<`"
        raise self.file.error("`workarounds` cannot be edited in place", _KEY, hint=hint)

    def is_flow(self, *where: str) -> bool:
        return bool(getattr(self.file.value(*where), "flow_style", False))

    def rows(self) -> range:
        """The rows from `workarounds:` up to the file's next key."""
        start = self._row(_KEY)
        later = (key.start_mark.line for key in self._keys() if key.start_mark.line > start)
        return range(start, next(later, len(self.text.lines)))

    def rows_of(self, name: str) -> range:
        """The entry, its comments, and the blank line that sets it apart."""
        lines, section, row = self.text.lines, self.rows(), self._row(_KEY, name)
        keys = [key.start_mark.line for key in self._keys(_KEY)]
        stop = next((other for other in keys if other > row), section.stop)
        while _is_filler(lines[stop - 1], _indent(lines[row])):
            stop -= 1
        start, has_gap = self._comments_from(row), row != keys[-1] and not lines[stop].strip()
        # Below `workarounds:` may stand a word on them all.
        each_has_some = any(self._comments_from(other) < other for other in keys[1:])
        is_named = name in re.findall(r"[\w-]+", " ".join(lines[start:row]))
        if start == section.start + 1 < row and not (each_has_some or is_named):
            return range(row, stop)
        if row == keys[-1] != keys[0] and not lines[start - 1].strip():
            start -= 1
        return range(start, stop + has_gap)

    def mark(self, name: str) -> None:
        first = self._keys(_KEY, name)[0]
        row, column = self.file.position(first.start_mark)
        line = self.text.lines[row]
        if self.is_flow(_KEY, name):
            key = '"retiring"' if getattr(first, "style", None) == '"' else "retiring"
            self.text.lines[row] = f"{line[:column]}{key}: true, {line[column:]}"
        else:
            self.text.insert(self._row(_KEY, name) + 1, f"{line[:column]}retiring: true")

    def delete(self, *where: str) -> None:
        """One key with its value, which is on one line unless it stands in braces."""
        key, value, lines = self.file.key(*where), self.file.value(*where), self.text.lines
        if key is None or value is None:
            raise KeyError(where)
        (row, start), (last, end) = map(self.file.position, (key.start_mark, value.end_mark))
        before, after = lines[row][:start], lines[last][end:]
        if comma := re.match(r"\s*,\s*", after):
            after = after[comma.end() :]
        else:
            before = re.sub(r",\s*$", "", before)
        lines[row] = before + after
        for index in reversed(range(row + bool(lines[row].strip()), last + 1)):
            self.text.delete(index)

    def remove(self, name: str) -> None:
        if self.is_flow(_KEY):
            self.delete(_KEY, name)
            return
        for index in reversed(self.rows_of(name)):
            self.text.delete(index)
        if len(self.entries) == 1:
            row = self._row(_KEY)
            self.text.lines[row] = self.text.lines[row].replace(":", ": {}", 1)

    def insert_as_written(self, was: WrittenEntry) -> None:
        rows, own = self._opened(), range(was.start, was.stop)
        at = max(moved_index(was.section, own, self.text.lines[rows.start : rows.stop]), 1)
        for offset, index in enumerate(own):
            self.text.insert(rows.start + at + offset, was.section[index])

    def insert_first(self, entry: str) -> None:
        lines = self.text.lines
        if (braces := self.file.value(_KEY)) and self.is_flow(_KEY):
            row, column = self.file.position(braces.start_mark)
            entry += ", " * bool(self.entries)
            lines[row] = lines[row][: column + 1] + entry + lines[row][column + 1 :]
        else:
            sibling = lines[self._keys(_KEY)[0].start_mark.line] if self.entries else "  "
            self.text.insert(self._opened().start + 1, sibling[: _indent(sibling)] + entry)

    def _opened(self) -> range:
        """The section's rows, once it can take an entry below its key."""
        lines = self.text.lines
        if self.file.key(_KEY) is None:
            self.text.insert(len(lines), f"{_KEY}:")
            return range(len(lines) - 1, len(lines))
        row = self._row(_KEY)
        lines[row] = re.sub(r":\s*(\{\s*\}|~|null)", ":", lines[row], count=1)
        return self.rows()

    def _comments_from(self, row: int) -> int:
        """The first row of the comments right above a key, and as far in as it."""
        lines, start = self.text.lines, row
        while lines[start - 1].startswith(lines[row][: _indent(lines[row])] + "#"):
            start -= 1
        return start

    def _keys(self, *where: str) -> list[yaml.Node]:
        mapping = self.file.value(*where)
        return [key for key, _ in mapping.value] if mapping else []

    def _row(self, *where: str) -> int:
        if (key := self.file.key(*where)) is None:
            raise KeyError(where)
        return int(key.start_mark.line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_filler(line: str, indent: int) -> bool:
    """Blank, or a comment that is not inside an entry whose key is this far in."""
    text = line.strip()
    return text in ("", "...") or (text[0] == "#" and _indent(line) <= indent)
