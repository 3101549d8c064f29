"""The `series` file: quilt's format, plus `# retiring: NAME` for a proposed retirement."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fork.errors import BadInput
from fork.limits import PATCH_COUNT
from fork.overlay import comments
from fork.overlay.comments import RETIRING, CommentedLine, Comments
from fork.overlay.textfile import TextFile, split_comment


class SeriesEntry(NamedTuple):
    """One line of the series: a patch's name and options."""

    name: str
    strip: int = 1
    reverse: bool = False
    retiring: bool = False
    line: int = 0

    def render(self) -> str:
        strip = "" if self.strip == 1 else f" -p{self.strip}"
        return self.name + strip + (" -R" if self.reverse else "")


class Series:
    """The parsed file, edited in place. `entries` holds carried and retiring patches, in order."""

    def __init__(self, data: bytes, label: str = "series") -> None:
        self.label = label
        self._text = TextFile(data, label)
        self.entries = self._parse()

    @property
    def carried(self) -> list[SeriesEntry]:
        return [entry for entry in self.entries.values() if not entry.retiring]

    @property
    def retiring(self) -> list[SeriesEntry]:
        return [entry for entry in self.entries.values() if entry.retiring]

    def set_retiring(self, name: str, retiring: bool) -> None:
        entry = self.entries[name]
        if entry.retiring == retiring:
            return
        line = self._text.lines[entry.line - 1]
        indent = line[: len(line) - len(line.lstrip())]
        self._text.lines[entry.line - 1] = (
            f"{indent}# retiring: {line.lstrip()}" if retiring else RETIRING.sub(r"\1", line, 1)
        )
        self.entries[name] = entry._replace(retiring=retiring)

    def insert(
        self, entry: SeriesEntry, *, before: str | None = None, said: Comments | None = None
    ) -> None:
        """Add a line at the end or `before` a patch. `said` is the `comments` that it had, if
        any."""
        check_name(entry.name)
        below = self._block(before) if before else None
        comments.put_back(self._text, entry.name, entry.render(), said or Comments(), below)
        self.entries = self._parse()

    def comments(self, name: str) -> Comments:
        return comments.read(self._text.lines, self._block(name), self._below(name))

    def replace(self, entry: SeriesEntry) -> None:
        """Rewrite a carried patch's options."""
        comment = split_comment(self._text.lines[entry.line - 1])[1]
        self._text.lines[entry.line - 1] = entry.render() + comment
        self.entries[entry.name] = entry

    def remove(self, names: Collection[str]) -> None:
        """Take out these patches' lines, with their comments."""
        for name in names:
            comments.remove(self._text, self._block(name), self._below(name))
            self.entries = self._parse()

    def reorder(self, names: Sequence[str]) -> None:
        """Put these patches, with their comments, in this order in the places that they take up."""
        blocks = [self._block(name) for name in names]
        rows = [[self._text.lines[index] for index in block.lines] for block in blocks]
        places = sorted(blocks, key=lambda block: block.lines.start)
        for name, own, place in reversed([*zip(names, rows, places, strict=True)]):
            if place.name != name:
                comments.remove(self._text, place)
                comments.insert(self._text, place.lines.start, name, own)
        self.entries = self._parse()

    def render(self) -> bytes:
        return self._text.render()

    def _block(self, name: str) -> CommentedLine:
        return comments.block_at(self._text.lines, self.entries[name].line - 1, name)

    def _below(self, name: str) -> CommentedLine | None:
        later = (other for other in self.entries.values() if other.line > self.entries[name].line)
        return next((self._block(other.name) for other in later), None)

    def _parse(self) -> dict[str, SeriesEntry]:
        entries: dict[str, SeriesEntry] = {}
        for number, line in enumerate(self._text.lines, 1):
            marker = RETIRING.match(line)
            words = split_comment(line[marker.end() :] if marker else line)[0].split()
            if not words:
                continue
            entry = self._entry(words, marker is not None, number)
            if first := entries.get(entry.name):
                problem = f"{entry.name} is already listed on line {first.line}"
                raise BadInput(
                    problem, hint="remove one of the lines", file=self.label, line=number
                )
            if len(entries) == PATCH_COUNT:
                problem = f"is over the limit of {PATCH_COUNT:,} patches"
                raise BadInput(problem, hint="combine patches", file=self.label, line=number)
            entries[entry.name] = entry
        return entries

    def _entry(self, words: list[str], retiring: bool, number: int) -> SeriesEntry:
        check_name(words[0], self.label, number)
        entry = SeriesEntry(words[0], retiring=retiring, line=number)
        for option in " ".join(words[1:]).replace("-p ", "-p").split():
            if option == "-R":
                entry = entry._replace(reverse=True)
            elif re.fullmatch(r"-p[0-9]{1,3}", option):
                entry = entry._replace(strip=int(option[2:]))
            else:
                raise BadInput(
                    f"'{option}' is not an option of a patch",
                    hint="write one file name a line, without spaces, then -pN, -R or a # comment",
                    file=self.label,
                    line=number,
                )
        return entry


def check_name(name: str, file: str | None = None, line: int | None = None) -> None:
    if re.fullmatch(r"<{7}|={7}|>{7}", name):
        raise BadInput("holds a merge conflict", hint="resolve it", file=file, line=line)
    if re.search("[\ufeff\ud800-\udfff]", name):  # the ledger could not hold such a name
        hint = "rename the patch, and save the file as UTF-8"
        raise BadInput(f"{name!r} is not plain UTF-8", hint=hint, file=file, line=line)
    if name.startswith(("/", "#")) or ".." in name.split("/") or re.search(r"[\s\0]", name):
        raise BadInput(
            f"'{name}' cannot be a patch's name",
            hint="name a file inside the patches folder, without spaces, '..' or a leading '#'",
            file=file,
            line=line,
        )


def matches(text: str, names: Collection[str]) -> list[str]:
    """The names that `text` is or begins. It may have leading folders, as tab completion gives."""
    if text in names:
        return [text]
    by_prefix = [name for name in names if text and name.startswith(text)]
    return by_prefix or [name for name in names if text.endswith(f"/{name}")]


def find_name(text: str, names: Collection[str], *, among: str = "the series") -> str:
    found = matches(text, names)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"'{text}' fits {len(found)} patches"
        raise BadInput(problem, details=found[:10], hint="give more of the name")
    raise BadInput(
        f"no patch in {among} is named '{text}'",
        details=list(names)[:10],
        hint="give a patch's file name, or a prefix that only one has",
    )
