"""Reads SRC_URI out of BitBake recipes, as far as that can be done without running BitBake."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from fork.limits import CONFIG_BYTES
from fork.overlay.textfile import TextFile, read_limited

_ASSIGNMENT = re.compile(
    r"""(?:export\s+)?(?P<name>[\w:${}.+/-]+?)\s*(?P<operator>\?\?=|\?=|:=|\+=|=\+|\.=|=\.|=)\s*
        (?P<quote>["'])(?P<value>.*)(?P=quote)\s*""",
    re.VERBOSE,
)
_INCLUSION = re.compile(r"(?P<verb>require|include)\s+(?P<file>\S+)\s*")
_OLD_SYNTAX = re.compile(r"(?<=[A-Z])_(?=[a-z])(?:(append|prepend|remove)(?:_|$))?")
_REFERENCE = re.compile(r"\$\{([\w-]+)\}")
_PYTHON = re.compile(r"\$\{@[^{}]*(?:\{[^{}]*\}[^{}]*)*\}")
_LOCAL_FILE = re.compile(r"""file://[^\s"',\\]+""")
_EDITS = ("append", "prepend", "remove")
_JOINS = {"+=": "{old} {new}", "=+": "{new} {old}", ".=": "{old}{new}", "=.": "{new}{old}"}
_DEEPEST = 10  # of variables within variables


class SourceUri(NamedTuple):
    """One word of SRC_URI."""

    url: str
    options: dict[str, str]


@dataclass
class Recipe:
    """What a recipe, its includes and its appends say."""

    files: list[Path] = field(default_factory=list)  # as they were read
    sources: list[SourceUri] = field(default_factory=list)
    removed: dict[str, str] = field(default_factory=dict)  # by URL, the line that removes it
    folders: list[Path] = field(default_factory=list)  # in which BitBake looks for a file://
    doubts: list[str] = field(default_factory=list)  # what could not be worked out


class _LateChange(NamedTuple):
    """An :append, :prepend or :remove. BitBake makes these after all assignments."""

    name: str
    kind: str
    value: str
    place: str


def read_recipes(folder: Path, versions: Sequence[str]) -> list[Recipe]:
    """The folder's recipes for one of `versions` or, if there is none, for any."""
    recipes, appends = sorted(folder.glob("*.bb")), sorted(folder.glob("*.bbappend"))
    chosen = [path for path in recipes if path.stem.partition("_")[2] in versions] or recipes
    groups = [
        [path, *(a for a in appends if fnmatchcase(path.stem, a.stem.replace("%", "*")))]
        for path in chosen
    ]
    found = []
    for files in filter(None, groups or [appends or sorted(folder.glob("*.inc"))]):
        reader = _Reader(files[0], versions[-1])
        if not chosen:
            reader.recipe.doubts.append("the recipe itself is elsewhere, and was not read")
        for file in files:
            reader.read(file)
        found.append(reader.finished(folder))
    return found


class _Reader:
    def __init__(self, first: Path, version: str) -> None:
        name, _, stated = first.stem.partition("_")
        self.recipe = Recipe()
        self._edits: list[_LateChange] = []
        self._values = {
            "PN": name,
            "BPN": name.removesuffix("-native").removeprefix("nativesdk-"),
            "PV": version if "%" in stated else stated or version,
            "P": "${PN}-${PV}",
            "BP": "${BPN}-${PV}",
            "THISDIR": str(first.parent),
            "FILE_DIRNAME": str(first.parent),
        }
        self._defaults = set(self._values)

    def read(self, file: Path) -> None:
        self.recipe.files.append(file)
        for number, line in _statements(file):
            place = f"{file.name}:{number}"
            if assignment := _ASSIGNMENT.fullmatch(line):
                self._assign(assignment["name"], assignment["operator"], assignment["value"], place)
            elif inclusion := _INCLUSION.fullmatch(line):
                self._include(file.parent, inclusion["file"], place)
            elif re.search(r"""(set|append|prepend)Var\(\s*["']SRC_URI|^SRC_URI(?!\[)""", line):
                self.recipe.doubts.append(f"{place}: this change to SRC_URI could not be read")

    def finished(self, folder: Path) -> Recipe:
        recipe = self.recipe
        for word in dict.fromkeys(self._without_python(self._expanded("${SRC_URI}")).split()):
            url, *options = word.split(";")
            recipe.sources.append(SourceUri(url, dict(o.partition("=")[::2] for o in options)))
        for edit in self._edits:
            if (edit.name, edit.kind) == ("SRC_URI", "remove"):
                self._remove(edit)
        if below := re.fullmatch(r"\$\{\w+\}/[^/]+/(.+?)/?", self._expanded("${S}")):
            recipe.doubts.append(f"S says that the patches apply in {below[1]}, not at the top")
        extra = self._expanded("${FILESEXTRAPATHS}").split(":")
        usual = (self._expanded(name) for name in ("${BP}", "${BPN}", "files"))
        recipe.folders = [folder / name.strip() for name in (*extra, *usual) if name.strip()]
        return recipe

    def _assign(self, target: str, operator: str, value: str, place: str) -> None:
        modern = _OLD_SYNTAX.sub(lambda old: f":{old[1] or ''}:", target)
        name, *overrides = filter(None, modern.split(":"))
        kind = next((word for word in overrides if word in _EDITS), None)
        if conditions := [word for word in overrides if word not in _EDITS]:
            if name != "SRC_URI":
                if re.search(r"file://\S+\.(patch|diff)\b", value):
                    doubt = f"{place}: {target}, for {conditions[0]} only, was not obeyed"
                    self.recipe.doubts.append(doubt)
                return
            said = "was not obeyed" if kind == "remove" else "was taken as if it always held"
            self.recipe.doubts.append(f"{place}: {target}, for {conditions[0]} only, {said}")
            if kind == "remove":
                return
            kind = kind or "append"
        value = self._expanded(value) if operator == ":=" else value
        if kind:
            spaced = f" {value} " if name == "SRC_URI" else value
            self._edits.append(_LateChange(name, kind, spaced, place))
        elif operator in _JOINS:
            self._values[name] = _JOINS[operator].format(old=self._values.get(name, ""), new=value)
        elif "?" not in operator or name not in self._values or name in self._defaults:
            self._values[name] = value
            (self._defaults.add if operator == "??=" else self._defaults.discard)(name)

    def _include(self, folder: Path, name: str, place: str) -> None:
        """A name may start from the top of the layer."""
        name = self._expanded(name)
        found = next(
            (path for up in (folder, *folder.parents) if (path := up / name).is_file()), None
        )
        if found is None:
            self.recipe.doubts.append(f"{place}: {name} was not found, and may name patches")
        elif found not in self.recipe.files:
            self.read(found)

    def _remove(self, edit: _LateChange) -> None:
        """BitBake removes only a word that is the same, options and all."""
        value = self._expanded(edit.value)
        if "${" in value:
            self.recipe.doubts.append(f"{edit.place}: this removal could not be worked out in full")
        for url, *options in (word.split(";") for word in _PYTHON.sub(" ", value).split()):
            source = SourceUri(url, dict(option.partition("=")[::2] for option in options))
            if source in self.recipe.sources:
                self.recipe.sources.remove(source)
            if all(other.url != url for other in self.recipe.sources):
                self.recipe.removed[url] = edit.place

    def _without_python(self, value: str) -> str:
        def every_file(code: re.Match[str]) -> str:
            files = " ".join(_LOCAL_FILE.findall(code[0]))
            said = "all files in it were taken" if files else "it may name patches"
            is_a_word = not value[code.start() - 1 : code.start()].strip()  # not a URL's version
            if is_a_word or files:
                self.recipe.doubts.append(f"{' '.join(code[0].split())} was not run; {said}")
            return files

        return _PYTHON.sub(every_file, value)

    def _expanded(self, text: str, within: Sequence[str] = ()) -> str:
        """A variable that is not known stays as it is written."""

        def value_of(reference: re.Match[str]) -> str:
            name = reference[1]
            edits = [e for e in self._edits if e.name == name and e.kind != "remove"]
            if name in within or len(within) > _DEEPEST or not (edits or name in self._values):
                return reference[0]
            value = self._values.get(name, "")
            for edit in edits:
                value = value + edit.value if edit.kind == "append" else edit.value + value
            value = self._expanded(value, [*within, name])
            for edit in self._edits:  # those of SRC_URI itself are made last, to be reported
                if (edit.name, edit.kind) == (name, "remove") and name != "SRC_URI":
                    gone = self._expanded(edit.value, [*within, name]).split()
                    value = " ".join(word for word in value.split() if word not in gone)
            return value

        return _REFERENCE.sub(value_of, text)


def _statements(file: Path) -> Iterator[tuple[int, str]]:
    """Each line that is no comment, with those that continue it."""
    lines = TextFile(read_limited(file, CONFIG_BYTES, str(file)) or b"", str(file)).lines
    start, pieces = 1, []
    for number, line in enumerate([*lines, ""], 1):
        pieces.append(line.rstrip().removesuffix("\\"))
        if not line.rstrip().endswith("\\"):
            if not (statement := "".join(pieces).strip()).startswith("#"):
                yield start, statement
            start, pieces = number + 1, []
