"""The `upstream.map` file: `PATCH REF...` a line."""

from collections.abc import Collection, Sequence

from fork.errors import BadInput
from fork.overlay.refs import Ref, parse_ref
from fork.overlay.series import check_name
from fork.overlay.textfile import TextFile, split_comment


class UpstreamMap:
    """A patch on several lines has the refs of them all."""

    def __init__(self, data: bytes, label: str = "upstream.map") -> None:
        self.label = label
        self._text = TextFile(data, label)
        self._refs: dict[str, list[Ref]] = {}
        self._lines: dict[str, list[int]] = {}
        self._parse()

    @property
    def names(self) -> list[str]:
        return list(self._refs)

    def refs(self, name: str) -> list[Ref]:
        return self._refs.get(name, [])

    def line(self, name: str) -> int | None:
        return self._lines[name][0] if name in self._lines else None

    def set(self, name: str, refs: Sequence[Ref], comment: str | None = None) -> None:
        """Write the patch's line. A comment that it has stays, unless another is given."""
        check_refs(refs)
        note = "" if comment is None else "  # " + " ".join(comment.split())
        words = " ".join(map(str, refs))
        if name not in self._lines:
            self._text.insert(len(self._text.lines), f"{name}{self._gap()}{words}{note}")
            self._refs[name], self._lines[name] = list(refs), [len(self._text.lines)]
            return
        first, *others = self._lines[name]
        text, old_note = split_comment(self._text.lines[first - 1])
        start = text.removesuffix(text.split(maxsplit=1)[1])
        self._text.lines[first - 1] = start + words + (note or old_note)
        self._delete(others)

    def add_comment(self, comment: str) -> None:
        self._text.insert(len(self._text.lines), "# " + " ".join(comment.split()))

    def remove(self, names: Collection[str]) -> None:
        self._delete([line for name in names for line in self._lines.get(name, ())])

    def render(self) -> bytes:
        return self._text.render()

    def _gap(self) -> str:
        first = next(iter(self._lines.values()), None)
        tabbed = first and "\t" in split_comment(self._text.lines[first[0] - 1])[0].strip()
        return "\t" if tabbed else " "

    def _delete(self, lines: list[int]) -> None:
        for line in sorted(lines, reverse=True):
            self._text.delete(line - 1)
        self._parse()

    def _parse(self) -> None:
        self._refs, self._lines = {}, {}
        for number, line in enumerate(self._text.lines, 1):
            if not (words := split_comment(line)[0].split()):
                continue
            name = words[0]
            check_name(name, self.label, number)
            refs = self._refs.setdefault(name, [])
            refs += (parse_ref(word, file=self.label, line=number) for word in words[1:])
            check_refs(refs, self.label, number)
            self._lines.setdefault(name, []).append(number)


def check_refs(refs: Sequence[Ref], file: str | None = None, line: int | None = None) -> None:
    kinds = {ref.kind for ref in refs if not ref.watch}
    if not refs:
        hint = "add its upstream commit or pr:123, or `none` for a patch of your own"
        raise BadInput("the patch has no REF", hint=hint, file=file, line=line)
    if "none" in kinds and len(kinds) > 1:
        hint = "remove `none`, or write watch=REF for a change that is only related"
        raise BadInput("`none` stands beside an upstream change", hint=hint, file=file, line=line)
