"""Reads a Dockerfile as BuildKit does, for its instructions, its base and the files it takes."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from fork.gate.images import dockerfile_words
from fork.gate.images.dockerfile_words import UNKNOWN, Lookup

_DIRECTIVE = re.compile(r"\s*#\s*(syntax|escape|check)\s*=\s*(.+?)\s*", re.IGNORECASE)
_HEREDOC = re.compile(r"[0-9]*<<(-?)([^<]*)")
_WITH_HEREDOCS = ("RUN", "COPY", "ADD")
_PLATFORM_ARGUMENT = re.compile(r"(TARGET|BUILD)(PLATFORM|OS|OSVERSION|ARCH|VARIANT)")
_WHOLE_CONTEXT = "."
_EVERY_FILE = "*"
_READING_NO_FILE = re.compile(
    "CMD|ENTRYPOINT|EXPOSE|HEALTHCHECK|LABEL|MAINTAINER|SHELL|STOPSIGNAL|USER|VOLUME|WORKDIR"
)


class Instruction(NamedTuple):
    """One instruction of a Dockerfile, with its variables not yet filled in."""

    keyword: str  # in upper case
    rest: str  # with continuation lines joined
    escape: str = "\\"
    heredocs: Sequence[str] = ()  # the lines of them all

    @property
    def words(self) -> list[str]:
        return dockerfile_words.split(self.rest, self.escape)

    @property
    def flags(self) -> list[str]:
        return list(takewhile(lambda word: word.startswith("--"), self.words))

    @property
    def arguments(self) -> list[str]:
        return self.words[len(self.flags) :]

    @property
    def trigger(self) -> "Instruction":
        """The instruction that an ONBUILD will run; for any other, itself."""
        if self.keyword != "ONBUILD":
            return self
        return _instruction(self.rest, self.escape)._replace(heredocs=self.heredocs)

    def expand(self, word: str, lookup: Lookup) -> str:
        return dockerfile_words.expand(word, lookup, self.escape)


class From(NamedTuple):
    """A FROM instruction, with its variables filled in."""

    image: str  # or an earlier stage's name
    platform: str | None
    stage: str  # its name after AS, in lower case
    position: int  # among the instructions


def instructions(data: bytes) -> list[Instruction]:
    lines = deque(_lines(data))
    escape, found = _escape_of(lines), []
    while lines:
        if text := _logical_line(lines, escape):
            instruction = _instruction(text, escape)
            found.append(instruction._replace(heredocs=list(_heredocs(instruction, lines))))
    return found


def base_of(data: bytes, build_args: Mapping[str, str]) -> From | None:
    """The FROM that the last stage goes back to, through any others. None for `scratch`."""
    parsed = instructions(data)
    lookup = _global_arguments(parsed, build_args)
    stages: dict[str, From] = {}
    base = None
    for index, instruction in enumerate(parsed):
        if instruction.keyword == "FROM":
            named = _read_from(instruction, index, lookup)
            base = stages[named.stage] = stages.get(named.image.lower(), named)
    return None if base is None or base.image == "scratch" else base


def base_image(data: bytes, build_args: Mapping[str, str]) -> str | None:
    """The name of the image that the last stage is built on."""
    return base.image if (base := base_of(data, build_args)) else None


def copied(data: bytes, build_args: Mapping[str, str] | None = None) -> list[str]:
    """The paths and wildcards that it copies, adds or mounts from the build context.

    A file that is missed here can change without voiding a receipt. So an instruction that is not
    understood takes `*`, and a source may hold `UNKNOWN`.
    """
    return list(dict.fromkeys(_sources(instructions(data), build_args or {})))


def required(data: bytes, build_args: Mapping[str, str]) -> list[str]:
    """Those of `copied` without which a build fails: a COPY's or an ADD's, with no wildcard."""
    kept = [each for each in _built(instructions(data)) if each.keyword not in ("RUN", "ONBUILD")]
    sources = dict.fromkeys(_sources(kept, build_args))
    return [source for source in sources if not set(source) & {UNKNOWN, *"*?["}]


def variables(data: bytes) -> dict[str, str]:
    """What its ENV instructions set, in any stage. A value may hold `UNKNOWN`."""
    stage = _Stage({})
    for instruction in (each for each in instructions(data) if each.keyword == "ENV"):
        stage.set_env(instruction)
    return stage.env


def essentials(data: bytes) -> list[tuple[str, str]]:
    """The instructions that can change how the image behaves, without layout and comments."""
    return [text for instruction in instructions(data) if (text := _essence(instruction))]


def built_stages(data: bytes) -> bytes:
    """Its instructions, one a line, less the stages that surely do not reach the image."""
    parsed = instructions(data)
    sources = [" ".join(e.arguments[:1] if e.keyword == "FROM" else e.flags) for e in parsed]
    is_unsure = any(
        re.search(r"^[^:/]*\$[^:/]*$|from=([\"']?\d|[^, ]*\$)", each) for each in sources
    )
    kept = parsed if is_unsure else _built(parsed)
    lines = (line for each in kept for line in (f"{each.keyword} {each.rest}", *each.heredocs))
    return "\n".join([f"# escape={_escape_of(_lines(data))}", *lines]).encode()


def essentials_above_base(data: bytes, build_args: Mapping[str, str]) -> list[tuple[str, str]]:
    """Like `essentials`, without the base's name and the ARGs that only spell that name."""
    parsed, base = instructions(data), base_of(data, build_args)
    if base:
        parsed[base.position] = Instruction("FROM", base.stage)
    first_stage = next(
        (n for n, instruction in enumerate(parsed) if instruction.keyword == "FROM"), 0
    )
    kept = [text for instruction in parsed[first_stage:] if (text := _essence(instruction))]
    for instruction in reversed(parsed[:first_stage]):
        used = {name for _, rest in kept for name in re.findall(r"\w+", rest)}
        if any(word.partition("=")[0] in used for word in instruction.words):
            kept.insert(0, (instruction.keyword, " ".join(instruction.words)))
    return kept


def with_labels(data: bytes, labels: Mapping[str, str]) -> bytes:
    """Appends one LABEL, since the classic builder would make a layer for each `--label`."""
    plain = {key: re.sub(r"[^\w .,:/@+=~-]", "_", value) for key, value in labels.items()}
    label = "LABEL " + " ".join(f'{key}="{value}"' for key, value in plain.items())
    ending = f"\n\n{label}\n".encode()
    parsed = instructions(data + ending)
    if f"{parsed[-1].keyword} {parsed[-1].rest}" != label:
        # The last line asks for a continuation, and would swallow ours.
        dangling = re.escape(parsed[-1].escape.encode()) + rb"(?=\s*(?:\n\s*#[^\n]*\s*)*\Z)"
        data = re.sub(dangling, b"", data, count=1)
    return data + ending


def _essence(instruction: Instruction) -> tuple[str, str] | None:
    if instruction.keyword in ("LABEL", "MAINTAINER"):
        return None
    script = (line.rstrip() for line in instruction.heredocs if not _is_blank_or_comment(line))
    return instruction.keyword, "\n".join([" ".join(instruction.rest.split()), *script])


def _lines(data: bytes) -> list[str]:
    """Only a line feed ends a line: `splitlines` would also cut at a form feed in a comment."""
    return [line.rstrip("\r") for line in data.decode("utf-8-sig", errors="replace").split("\n")]


def _escape_of(lines: Sequence[str]) -> str:
    """Directives count only at the very top, before any blank line or comment."""
    directives = takewhile(bool, map(_DIRECTIVE.fullmatch, lines))
    is_backtick = any(each and (each[1].lower(), each[2]) == ("escape", "`") for each in directives)
    return "`" if is_backtick else "\\"


def _is_blank_or_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _logical_line(lines: deque[str], escape: str) -> str:
    text = ""
    while lines:
        if _is_blank_or_comment(line := lines.popleft()):
            continue
        if not (trimmed := line.rstrip(" \t")).endswith(escape) or trimmed.endswith(escape * 2):
            return (text + line).strip()
        text += trimmed[:-1]
    return text.strip()


def _instruction(text: str, escape: str) -> Instruction:
    keyword, *rest = text.split(maxsplit=1) or [""]
    return Instruction(keyword.upper(), "".join(rest), escape)


def _heredocs(instruction: Instruction, lines: deque[str]) -> Iterator[str]:
    """Takes its here-documents off `lines`. A `<<` that no line ends is the shell's shift."""
    words = instruction.words if instruction.trigger.keyword in _WITH_HEREDOCS else []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if opening := _HEREDOC.fullmatch(word):
            name = re.sub(r"[\"'\\]", "", opening[2] or following)
            tabs = "\t" if opening[1] else ""
            ends = (count for count, line in enumerate(lines, 1) if line.lstrip(tabs) == name)
            # The builder rejects an end with stray spaces, but its script is still no FROM.
            near = (count for count, line in enumerate(lines, 1) if line.strip() == name)
            for _ in range((next(ends, 0) or next(near, 0)) if name else 0):
                yield lines.popleft()


def _global_arguments(parsed: Sequence[Instruction], build_args: Mapping[str, str]) -> Lookup:
    """The variables that a FROM sees: the ARGs before the first, and those of the platform."""
    values: dict[str, str | None] = {}

    def lookup(name: str) -> str | None:
        is_predefined = name not in values and _PLATFORM_ARGUMENT.fullmatch(name)
        return build_args.get(name, UNKNOWN) if is_predefined else values.get(name)

    for instruction in takewhile(lambda instruction: instruction.keyword != "FROM", parsed):
        for name, has_default, default in (word.partition("=") for word in instruction.words):
            value = instruction.expand(default, lookup) if has_default else lookup(name)
            values[name] = build_args.get(name, value)
    return lookup


def _read_from(instruction: Instruction, index: int, lookup: Lookup) -> From:
    image, *naming = instruction.arguments or [""]
    platforms = [instruction.expand(flag.partition("=")[2], lookup) for flag in instruction.flags]
    stage = naming[-1].lower() if naming else ""
    return From(instruction.expand(image, lookup), next(iter(platforms), None), stage, index)


class _Stage:
    """The variables of one build stage. One that it does not set may be its base image's."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = dict(env)
        self.args: dict[str, str] = {}

    def lookup(self, name: str) -> str:
        values = {each[name] for each in (self.env, self.args) if name in each}
        # Builders disagree on which of an ENV and an ARG of one name wins.
        return values.pop() if len(values) == 1 else UNKNOWN

    def set_env(self, instruction: Instruction) -> None:
        words = instruction.words
        if words and "=" not in words[0]:
            words = [f"{words[0]}={' '.join(words[1:])}"]
        pairs = (word.partition("=") for word in words)
        self.env |= {name: instruction.expand(value, self.lookup) for name, _, value in pairs}

    def set_args(self, instruction: Instruction, given: Mapping[str, str], outer: Lookup) -> None:
        for name, has_default, default in (word.partition("=") for word in instruction.words):
            value = instruction.expand(default, self.lookup) if has_default else outer(name)
            self.args[name] = given.get(name, self.lookup(name) if value is None else value)


def _built(parsed: Sequence[Instruction]) -> list[Instruction]:
    """The instructions that BuildKit runs: it skips the stages that no later one names."""
    kept: list[Instruction] = []
    stage: list[Instruction] = []
    for instruction in reversed(parsed):
        stage.insert(0, instruction)
        if instruction.keyword == "FROM":
            uses = (e.arguments[:1] if e.keyword == "FROM" else e.flags for e in kept)
            named = {name.lower() for use in uses for name in re.split("[=,]", ",".join(use))}
            if not kept or named & {name.lower() for name in instruction.arguments[2:]}:
                kept = stage + kept
            stage = []
    return stage + kept


def _sources(parsed: Sequence[Instruction], build_args: Mapping[str, str]) -> Iterator[str]:
    outer = _global_arguments(parsed, build_args)
    stages: dict[str, _Stage] = {}
    stage = _Stage({})
    for index, written in enumerate(parsed):
        instruction = written.trigger
        scope = (
            stage if instruction is written else _Stage({})
        )  # a trigger runs in some later stage
        if instruction.keyword == "FROM":
            named = _read_from(instruction, index, outer)
            parent = stages.get(named.image.lower())
            stage = stages[named.stage] = _Stage(parent.env if parent else {})
        elif instruction.keyword == "ARG":
            scope.set_args(instruction, build_args, outer)
        elif instruction.keyword == "ENV":
            scope.set_env(instruction)
        elif instruction.keyword in ("COPY", "ADD"):
            yield from _copy_sources(instruction, scope.lookup)
        elif instruction.keyword == "RUN":
            yield from _mount_sources(instruction, scope.lookup)
        elif not _READING_NO_FILE.fullmatch(instruction.keyword):
            yield _EVERY_FILE


def _copy_sources(instruction: Instruction, lookup: Lookup) -> Iterator[str]:
    if any(re.match(r"--from=[\"']?[^\"']", flag) for flag in instruction.flags):
        return
    try:
        listed = json.loads(" ".join(instruction.arguments))
    except ValueError:
        listed = None
    words = list(map(str, listed)) if isinstance(listed, list) else instruction.arguments
    if len(words) < 2:
        yield _EVERY_FILE
    for word in words[:-1]:
        if not word.startswith("<<") and not re.match(r"\w+://|git@", word):
            yield instruction.expand(word, lookup)


def _mount_sources(instruction: Instruction, lookup: Lookup) -> Iterator[str]:
    for flag in (flag for flag in instruction.flags if flag.startswith("--mount=")):
        fields = instruction.expand(flag.removeprefix("--mount="), lookup).split(",")
        mount = {key.lower(): value for key, _, value in (each.partition("=") for each in fields)}
        kind = mount.get("type", "bind").lower()
        if any(UNKNOWN in key for key in mount):
            yield _EVERY_FILE
        elif (kind == "bind" or UNKNOWN in kind) and not mount.get("from"):
            yield (source := mount.get("source") or mount.get("src") or _WHOLE_CONTEXT)
            if not source.strip("./"):
                target = mount.get("target") or mount.get("dst") or mount.get("destination", "")
                yield from _named_below(
                    target, "\n".join([*instruction.arguments, *instruction.heredocs])
                )


def _named_below(target: str, script: str) -> Iterator[str]:
    """Of a context that is mounted whole, the files that the command may mean."""
    for word in re.findall(r"[^\s\"'=:;,&|<>()]+", script):
        path = word.removeprefix(f"{target.rstrip('/')}/")
        if not path.startswith(("/", "$")):
            yield path.replace("$", UNKNOWN)
