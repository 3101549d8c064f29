"""fork.yaml: its meaning, where each value stands, and edits that leave the rest alone."""

import json
import re
from typing import Any

import msgspec.inspect
import yaml

from fork.errors import BadInput
from fork.overlay.config.model import Config
from fork.overlay.config.yaml import Decoder, compose
from fork.overlay.textfile import TextFile

_TAB_WIDTHS = (2, 4, 8)
_CONFIG_TYPE = msgspec.inspect.type_info(Config)


class ConfigFile:
    """`config` is what the file says; the methods find and edit its text."""

    def __init__(self, data: bytes, label: str = "fork.yaml") -> None:
        self.label = label
        self._text = TextFile(data, label)
        self._load()

    def line(self, *where: str | int) -> int | None:
        """The line of a value, as in `line("gate", "probes", 0)`, or of the nearest above it."""
        while where:
            if node := self._decoder.keys.get(where) or self._decoder.nodes.get(where):
                return int(node.start_mark.line) + 1
            where = where[:-1]
        return None

    def key(self, *where: str) -> yaml.Node | None:
        return self._decoder.keys.get(where)

    def value(self, *where: str) -> yaml.Node | None:
        return self._decoder.nodes.get(where)

    def position(self, mark: Any) -> tuple[int, int]:
        """The row and the column of a node's start or end, in the text as it was typed."""
        widened = len(self._parsed[mark.line]) - len(self._text.lines[mark.line])
        return mark.line, mark.column - widened

    def error(self, message: str, *where: str | int, hint: str) -> BadInput:
        return BadInput(message, hint=hint, file=self.label, line=self.line(*where))

    def set_pin(self, tag: str, commit: str) -> None:
        self._set("tag", tag)
        self._set("commit", commit)
        if (self.config.upstream.tag, self.config.upstream.commit) != (tag, commit):
            raise self._cannot_edit()

    def render(self) -> bytes:
        return self._text.render()

    def _set(self, key: str, value: str) -> None:
        lines = self._text.lines
        if node := self._decoder.nodes.get(("upstream", key)):
            row, start, end = self._span(node)
            anchor = re.match(r"(&\S+\s+)?", lines[row][start:end])
            spelled = yaml_text(value, getattr(node, "style", None))
            lines[row] = (
                lines[row][: start + (anchor.end() if anchor else 0)] + spelled + lines[row][end:]
            )
        elif empty := self._decoder.keys.get(("upstream", key)):
            row, _, end = self._span(empty)
            rest = re.sub(r"^\s*:([ \t]+(~|null)\b|[ \t]+~)?", "", lines[row][end:], flags=re.I)
            lines[row] = f"{lines[row][:end]}: {yaml_text(value)}{rest}"
        elif getattr(self._decoder.nodes["upstream",], "flow_style", False):
            row, _, end = self._span(self._decoder.nodes["upstream", "tag"])
            lines[row] = f"{lines[row][:end]}, {key}: {yaml_text(value)}{lines[row][end:]}"
        else:
            row, start, _ = self._span(self._decoder.keys["upstream", "tag"])
            below = self._decoder.nodes["upstream", "tag"].end_mark.line + 1
            self._text.insert(below, f"{lines[row][:start]}{key}: {yaml_text(value)}")
        self._load()

    def _span(self, node: yaml.Node) -> tuple[int, int, int]:
        if node.end_mark.line != node.start_mark.line:
            raise self._cannot_edit()
        return *self.position(node.start_mark), self.position(node.end_mark)[1]

    def _cannot_edit(self) -> BadInput:
        hint = "write `tag` and `commit` as plain values, each on one line"
        return self.error("the pin cannot be edited in place", "upstream", hint=hint)

    def _load(self) -> None:
        try:
            readings = [self._read(self._text.lines)]
        except BadInput:
            if not any(re.match(r" *\t", line) for line in self._text.lines):
                raise
            readings = self._read_with_tabs()
        self.config, self._decoder, self._parsed = readings[0]

    def _read_with_tabs(self) -> list[tuple[Config, Decoder, list[str]]]:
        """YAML forbids tabs as indentation; take them where every usual width means the same."""
        readings, errors = [], []
        for width in _TAB_WIDTHS:
            try:
                readings.append(self._read([_widen(line, width) for line in self._text.lines]))
            except BadInput as error:
                errors.append(error)
        if not readings:
            raise errors[0]
        if any(config != readings[0][0] for config, _, _ in readings):
            line = next(n for n, row in enumerate(self._text.lines, 1) if re.match(r" *\t", row))
            problem = "mixes tabs and spaces so that its meaning depends on a tab's width"
            raise BadInput(problem, hint="indent with spaces", file=self.label, line=line)
        return readings

    def _read(self, lines: list[str]) -> tuple[Config, Decoder, list[str]]:
        root = compose(lines, self.label)
        self._refuse_later_format(root)
        decoder = Decoder(self.label)
        return decoder.decode(root, _CONFIG_TYPE), decoder, list(lines)

    def _refuse_later_format(self, root: yaml.Node) -> None:
        for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
            if key.value == "version" and re.fullmatch(r"[2-9]|[1-9][0-9]+", str(value.value)):
                raise BadInput(
                    f"is of version {value.value}, and this forkgate reads version 1",
                    hint="upgrade forkgate",
                    file=self.label,
                    line=key.start_mark.line + 1,
                )


def yaml_text(value: str, quote: str | None = None) -> str:
    """Spell text so that any YAML reader takes it as text."""
    if quote == "'":
        return "'" + value.replace("'", "''") + "'"
    safe = re.fullmatch(r"[\w./][\w./+-]*(:[\w./+-]+)*", value) and not re.fullmatch(
        r"[0-9e.]+", value
    )
    if not quote and safe and isinstance(yaml.safe_load(value), str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _widen(line: str, width: int) -> str:
    text = line.lstrip(" \t")
    return line[: len(line) - len(text)].expandtabs(width) + text
