"""The gate that an overlay describes, read and checked without the upstream or any secret."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from fork.errors import BadInput
from fork.gate.config import problems
from fork.gate.config.launch import Launch, launches_with_hooks
from fork.gate.config.named_files import OWN_FILES
from fork.gate.config.probes import ReadyProbe, ready_probe, with_preceding
from fork.gate.config.workarounds import with_workarounds
from fork.gate.runtimes.compose.files import compose_file
from fork.ledger.ledger import Ledger
from fork.overlay import workaround_lines
from fork.overlay.config.model import Gate, Image
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.config.workarounds import Workaround
from fork.overlay.overlay import Overlay


@dataclass(frozen=True)
class GateConfig:
    """For one set of `workarounds`: `settings` holds their variables and flags, and `overlay` shows
    no lines but theirs. `read_gate` gives the candidate's, which lacks those that are proposed."""

    overlay: Overlay
    ledger: Ledger
    settings: Gate
    runtime: str
    probes: list[ReadyProbe]  # the probes that run
    waivers: dict[str, str]  # by the patch's full name
    workarounds: Mapping[str, Workaround] = field(default_factory=dict)
    edited: Mapping[str, bytes] = field(default_factory=dict)  # the files that hold `lines`

    def carrying(
        self, workarounds: Mapping[str, Workaround], edited: Mapping[str, bytes]
    ) -> "GateConfig":
        """This gate with other workarounds, and other contents in their files."""
        if (workarounds, edited) == (self.workarounds, self.edited):
            return self
        config = self.overlay.config
        return replace(
            self,
            overlay=self.overlay.with_files(edited),
            settings=with_workarounds(config.gate or Gate(), workarounds.values()),
            workarounds=workarounds,
            edited=edited,
        ).on_pin(config.upstream.tag)

    def as_written(self) -> "GateConfig":
        """This gate as fork.yaml has it: with the proposed workarounds too."""
        files = {path: self.overlay.published(path) or b"" for path in self.edited}
        return self.carrying(self.overlay.config.workarounds, files)

    def guarding(self, patch: str) -> list[ReadyProbe]:
        return [probe for probe in self.probes if patch in probe.guards]

    def sent_for(self, patches: Iterable[str]) -> list[ReadyProbe]:
        """The probes that guard these patches, and those that are listed before them."""
        return with_preceding((p for patch in patches for p in self.guarding(patch)), self.probes)

    def on_pin(self, tag: str) -> "GateConfig":
        """This gate for an arm on the pin `tag`, with `until` and `{tag}` applied."""
        return replace(
            self, probes=[c.on_pin(self.overlay, self.settings, tag) for c in self.probes]
        )

    @property
    def reaches_overlay(self) -> bool:
        """Whether it runs a program that could read files of the overlay which nothing names."""
        tests = self.settings.tests
        in_tests = tests is not None and "{overlay}" in str((tests, self.settings.env))
        return in_tests or bool(self.hooked) or any(probe.reaches_overlay for probe in self.probes)

    @property
    def hooked(self) -> list[Launch]:
        """The launches that have a `before` or an `after`."""
        return launches_with_hooks(self.settings, self.overlay.config.upstream.tag)

    @cached_property
    def stack_variables(self) -> list[str]:
        """The variables that the Compose file reads. Unlike fork.yaml's, they may be unset."""
        return sorted(stack.variables) if (stack := compose_file(self.overlay)) else []

    @property
    def image(self) -> Image | None:
        """None on a runtime that builds no images."""
        return self.overlay.config.image if RUNTIMES[self.runtime].makes_images else None

    @property
    def dockerfile(self) -> str | None:
        image = self.overlay.config.image
        return posixpath.normpath(image.dockerfile) if image else None

    def build_files(self) -> dict[str, bytes]:
        """The Dockerfile and the pinned files, as they are now."""
        pinned = [posixpath.normpath(pin.file) for pin in self.overlay.config.pins]
        named = (path for path in [*pinned, self.dockerfile] if path and path not in OWN_FILES)
        contents = {path: self.overlay.read(path) for path in named}
        return {path: data for path, data in contents.items() if data is not None}


def read_gate(overlay: Overlay, ledger: Ledger, runtime: str | None = None) -> GateConfig:
    if (gate := overlay.config.gate) is None:
        hint = "add `gate` with a probe that sends a real request; for a library, `server: false`"
        raise BadInput("has no `gate`", hint=hint, file=overlay.config_file.label)
    runtime = runtime or gate.runtime
    if found := problems.obstacles(overlay, ledger, gate, runtime):
        first, others = found[0], [f"also {error}" for error in found[1:]]
        raise BadInput(
            first.message, hint=first.hint, details=others, file=first.file, line=first.line
        )
    runtime = RUNTIMES[runtime].stands_in_for or runtime
    probes = [
        ready_probe(overlay, gate, index, guarded)
        for index, probe in enumerate(gate.all_probes)
        if (guarded := problems.guarded_by(probe, overlay, ledger)) is not None
    ]
    removed = list(ledger.removed_patches())
    waivers = {
        problems.patch_named(text, overlay, removed): reason
        for text, reason in gate.waivers.items()
    }
    return GateConfig(overlay, ledger, gate, runtime, probes, waivers).carrying(
        overlay.config.carried_workarounds(), workaround_lines.as_proposed(overlay)
    )
