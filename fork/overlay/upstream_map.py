"""The `upstream.map` file, `PATCH REF... fixes=ID` a line, and the ways to write a REF."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fork.errors import BadInput
from fork.overlay import comments
from fork.overlay.comments import CommentedLine, Comments
from fork.overlay.security_ids import as_id, parse_ids
from fork.overlay.series import check_name
from fork.overlay.textfile import TextFile, split_comment

_FIXES = "fixes="
_HEX = r"(?P<commit>[0-9a-f]{7,64})"
_NUMBER = r"0*(?P<pull>[1-9][0-9]{0,9})"
_PROJECT = r"https?://(?:www\.)?(?P<project>[^/\s]+(?:/[^/\s]+)+?)(?:\.git)?(?:/-)?"
_TAIL = r"(?:\.patch|\.diff)?/?(?:[?#].*)?"
_SPELLINGS = (
    _HEX,
    rf"pr:#?{_NUMBER}",
    rf"{_PROJECT}/(?:pulls?|pull-requests)/[0-9]+/(?:commits|changes|files)/{_HEX}{_TAIL}",
    rf"{_PROJECT}/merge_requests/[0-9]+/diffs\?commit_id={_HEX}",
    # Also Pagure's /c/, SourceForge's /ci/, Gitiles' /+/ and kernel.org's short links.
    rf"{_PROJECT}/(?:commits?|commitdiff|patch|ci?|\+)/{_HEX}(?:(?:\^|%5E)(?:!|%21))?{_TAIL}",
    rf"https?://git\.kernel\.org/(?:linus|stable|tip)/{_HEX}",
    rf"https?://[^?\s]+/(?:commit|patch|diff)(?:/[^?\s]*)?\?(?:\S*&)?id={_HEX}(?:[&#].*)?",  # cgit
    rf"https?://[^?\s]+\?(?=\S*\ba=(?:commit|patch))(?:\S*[;&])?h={_HEX}(?:[;&#].*)?",  # gitweb
    rf"{_PROJECT}/(?:pulls?|merge_requests|pull-?requests?)/{_NUMBER}"
    rf"(?:/(?:files|commits|changes|diffs?|overview))?{_TAIL}",
)


class Ref(NamedTuple):
    """The upstream change that a patch comes from or watches, or `none` for a patch of our own."""

    kind: Literal["commit", "pull", "security", "none"]
    value: str  # lower-case hex digits, the pull request's number, or a CVE or GHSA id
    text: str  # as the user wrote it, less `watch=`
    watch: bool = False
    project: str | None = None  # from a URL: "github.com/acme/server"

    @property
    def must_land(self) -> bool:
        return self.kind != "none" and not self.watch

    def __str__(self) -> str:
        return f"watch={self.text}" if self.watch else self.text


def parse_ref(word: str, *, file: str | None = None, line: int | None = None) -> Ref:
    watch = word.lower().startswith("watch=")
    text = word[len("watch=") :] if watch else word
    if text.lower() == "none" and not watch:
        return Ref("none", "", text)
    if text[:4].upper() in ("CVE-", "GHSA") and (security_id := as_id(text)):
        return Ref("security", security_id, text, watch)
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, text, re.IGNORECASE):
            parts = match.groupdict()
            project = parts.get("project", "").lower() or None
            if "commit" in parts:
                return Ref("commit", parts["commit"].lower(), text, watch, project)
            return Ref("pull", parts["pull"], text, watch, project)
    raise BadInput(
        f"'{word}' names no upstream change",
        hint="write a commit id of 7 or more hex digits, pr:123, a commit or pull request URL, "
        "a CVE or GHSA id, `none` for a patch of your own, or watch=REF",
        file=file,
        line=line,
    )


def parse_words(
    words: Sequence[str], *, file: str | None = None, line: int | None = None
) -> tuple[list[Ref], list[str]]:
    """What follows a patch's name: its refs, and the security ids of its `fixes=`."""
    refs, fixes = [], []
    for word in words:
        if word.lower().startswith(_FIXES):
            fixes += parse_ids(word[len(_FIXES) :], file=file, line=line)
        else:
            refs.append(parse_ref(word, file=file, line=line))
    return refs, fixes


class UpstreamMap:
    """The parsed file, edited in place. A patch on several lines has the refs of them all."""

    def __init__(self, data: bytes, label: str = "upstream.map") -> None:
        self.label = label
        self._text = TextFile(data, label)
        self._refs: dict[str, list[Ref]] = {}
        self._fixes: dict[str, list[str]] = {}
        self._lines: dict[str, list[int]] = {}
        self._parse()

    @property
    def names(self) -> list[str]:
        return list(self._refs)

    def refs(self, name: str) -> list[Ref]:
        return self._refs.get(name, [])

    def fixes(self, name: str) -> list[str]:
        """The security ids that the patch fixes: its `fixes=`, and any id that is its REF."""
        named = (ref.value for ref in self.refs(name) if ref.kind == "security" and not ref.watch)
        return list(dict.fromkeys([*self._fixes.get(name, ()), *named]))

    def add_fixes(self, name: str, ids: Sequence[str]) -> None:
        """Put these security ids on the line that the patch has."""
        if new := [each for each in dict.fromkeys(ids) if each not in self.fixes(name)]:
            self._fixes[name] = [*self._fixes.get(name, ()), *new]
            self.set(name, self.refs(name))

    def line(self, name: str) -> int | None:
        return self._lines[name][0] if name in self._lines else None

    def set(self, name: str, refs: Sequence[Ref], comment: str | None = None) -> None:
        """Write the patch's line. Its `fixes=` stay, and its comment unless another is given."""
        check_refs(refs)
        note = "" if comment is None else "  # " + " ".join(comment.split())
        words = " ".join([*map(str, refs), *(_FIXES + each for each in self._fixes.get(name, ()))])
        if name not in self._lines:
            row = f"{name}{self._gap()}{words}{note}"
            comments.insert(self._text, len(self._text.lines), name, [row])
            self._refs[name], self._lines[name] = list(refs), [len(self._text.lines)]
            return
        first, *others = self._lines[name]
        text, old_note = split_comment(self._text.lines[first - 1])
        start = text.removesuffix(text.split(maxsplit=1)[1])
        self._text.lines[first - 1] = start + words + (note or old_note)
        moved = self._comments_of(name, others)
        self._delete(name, others)
        for row in reversed(moved):
            self._text.insert(first - 1, row)
        self._parse()

    def comments(self, name: str) -> Comments:
        """The patch's comments. Those of its further lines count as standing above its first."""
        if name not in self._lines:
            return Comments()
        first, *others = self._lines[name]
        said = comments.read(self._text.lines, self._block(name, first), self._below(first))
        return replace(said, above=(*said.above, *self._comments_of(name, others)))

    def put_back(self, name: str, refs: Sequence[Ref], said: Comments) -> None:
        """Write a line for a patch that has none. `said` is what `comments` gave when it left."""
        check_refs(refs)
        below = (
            self._block(said.next, line) if said.next and (line := self.line(said.next)) else None
        )
        row = f"{name}{self._gap()}{' '.join(map(str, refs))}"
        comments.put_back(self._text, name, row, said, below)
        self._parse()

    def add_comment(self, comment: str) -> None:
        self._text.insert(len(self._text.lines), "# " + " ".join(comment.split()))

    def remove(self, names: Collection[str]) -> None:
        """Take out these patches' lines, with their comments."""
        for name in names:
            self._delete(name, self._lines.get(name, []))

    def render(self) -> bytes:
        return self._text.render()

    def _gap(self) -> str:
        first = next(iter(self._lines.values()), None)
        tabbed = first and "\t" in split_comment(self._text.lines[first[0] - 1])[0].strip()
        return "\t" if tabbed else " "

    def _block(self, name: str, line: int) -> CommentedLine:
        return comments.block_at(self._text.lines, line - 1, name)

    def _below(self, line: int) -> CommentedLine | None:
        later = [(n, name) for name, lines in self._lines.items() for n in lines if n > line]
        return self._block(*min(later)[::-1]) if later else None

    def _comments_of(self, name: str, lines: Sequence[int]) -> list[str]:
        rows = (self._text.lines[n] for line in lines for n in self._block(name, line).lines)
        return [comment for row in rows if (comment := split_comment(row)[1].strip())]

    def _delete(self, name: str, lines: Sequence[int]) -> None:
        for line in reversed(lines):
            comments.remove(self._text, self._block(name, line), self._below(line))
            self._parse()

    def _parse(self) -> None:
        self._refs, self._fixes, self._lines = {}, {}, {}
        for number, line in enumerate(self._text.lines, 1):
            if not (words := split_comment(line)[0].split()):
                continue
            name = words[0]
            check_name(name, self.label, number)
            refs, fixes = parse_words(words[1:], file=self.label, line=number)
            self._refs.setdefault(name, []).extend(refs)
            self._fixes.setdefault(name, []).extend(fixes)
            check_refs(self._refs[name], self.label, number)
            self._lines.setdefault(name, []).append(number)


def check_refs(refs: Sequence[Ref], file: str | None = None, line: int | None = None) -> None:
    kinds = {ref.kind for ref in refs if not ref.watch}
    if not refs:
        hint = "add its upstream commit or pr:123, or `none` for a patch of your own"
        raise BadInput("the patch has no REF", hint=hint, file=file, line=line)
    if "none" in kinds and len(kinds) > 1:
        hint = "remove `none`, or write watch=REF for a change that is only related"
        raise BadInput("`none` stands beside an upstream change", hint=hint, file=file, line=line)
