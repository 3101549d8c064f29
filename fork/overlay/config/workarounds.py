"""The `workarounds` part of fork.yaml: what a fork carries that is no patch."""

import posixpath
import re

from fork.errors import BadInput
from fork.overlay.config.probes import ConfigSection
from fork.overlay.upstream_map import Ref, check_refs, parse_ref


class Lines(ConfigSection, frozen=True):
    """Whole lines, which stand once in a file of the overlay."""

    file: str
    text: str

    def __post_init__(self) -> None:
        if self.path == "." or self.path.startswith("/") or "\0" in self.path:
            raise ValueError("`file` must be a path relative to fork.yaml")
        if not self.text.strip():
            raise ValueError("`text` cannot be empty")

    @property
    def path(self) -> str:
        return posixpath.normpath(self.file)


class Workaround(ConfigSection, frozen=True):
    """Lines of a file, variables or flags that are needed until upstream makes a change."""

    reason: str
    until: str | list[str]
    lines: Lines | None = None
    env: dict[str, str] = {}
    args: list[str] = []
    retiring: bool = False  # a bump has proposed it

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("`reason` cannot be empty")
        if not any(self.effect):
            raise ValueError("a workaround needs `lines`, `env` or `args`")
        if not all(re.fullmatch(r"[^=\0]+", name) for name in self.env):
            raise ValueError("`env` maps names to values, as in {NAME: value}")
        try:
            check_refs(self.refs)
        except BadInput:
            raise ValueError(
                "`until` must name the upstream changes that it waits for, each as a commit id, "
                "pr:123 or a URL; or `none`"
            ) from None

    @property
    def refs(self) -> list[Ref]:
        texts = [self.until] if isinstance(self.until, str) else self.until
        return [parse_ref(word) for text in texts for word in text.split()]

    @property
    def effect(self) -> tuple[Lines | None, dict[str, str], list[str]]:
        """All that it does to a build or a launch."""
        return self.lines, self.env, self.args
