"""What a fork carries: the patches of its series, then the workarounds of its fork.yaml.

History, the gate and the ledger treat both alike, and know them only from here.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from fork.errors import BadInput
from fork.overlay.config.file import ConfigFile
from fork.overlay.series import Series, check_name
from fork.overlay.upstream_map import Ref, UpstreamMap

ItemKind = Literal["patch", "workaround"]


class Item(NamedTuple):
    """A patch or a workaround, and the line that lists it."""

    name: str
    kind: ItemKind
    refs: list[Ref]  # the upstream changes that it waits for
    retiring: bool
    file: str
    line: int | None


class Inventory(Mapping[str, Item]):
    """By name. It is a view, and follows the edits that are made to the overlay's files."""

    def __init__(self, series: Series, refs: UpstreamMap, config_file: ConfigFile) -> None:
        self._series, self._map, self._config_file = series, refs, config_file

    def __getitem__(self, name: str) -> Item:
        if entry := self._series.entries.get(name):
            refs = self._map.refs(name)
            return Item(name, "patch", refs, entry.retiring, self._series.label, entry.line)
        file = self._config_file
        found, line = file.config.workarounds[name], file.line("workarounds", name)
        return Item(name, "workaround", found.refs, found.retiring, file.label, line)

    def __iter__(self) -> Iterator[str]:
        yield from self._series.entries
        yield from self._config_file.config.workarounds

    def __len__(self) -> int:
        return len(self._series.entries) + len(self._config_file.config.workarounds)

    @property
    def retiring(self) -> list[str]:
        return [name for name, item in self.items() if item.retiring]

    def check_names(self) -> None:
        """A name must mean one thing: to probes, to commands and in the ledger."""
        for name in self._config_file.config.workarounds:
            try:
                check_name(name or "#")
            except BadInput:
                problem = f"'{name}' cannot be a workaround's name"
            else:
                if name not in self._series.entries and not name.endswith((".patch", ".diff")):
                    continue
                problem = f"the workaround {name} has the name of a patch"
            hint = "give it a short name of its own, without spaces, such as old-tokenizer"
            raise self._config_file.error(problem, "workarounds", name, hint=hint)
