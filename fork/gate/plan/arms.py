"""An arm: one build, and the probes that it is sent."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fork.gate.compare.pace import least_boots
from fork.gate.config.probes import ReadyProbe
from fork.gate.images.release_files import ReleaseFiles
from fork.gate.plan.overlay_files import Digests
from fork.gate.upstream_tests.probe import FixTests
from fork.git.files import Tree
from fork.ledger.ledger import digest_of
from fork.ledger.receipts import ArmResult, ArmState, BuiltImage, Role, digest
from fork.overlay.config.workarounds import Workaround
from fork.patching.model import Patch
from fork.patching.rebase.series import without

_NAME_LENGTH = 100


@dataclass(frozen=True)
class BuildSpec:
    """What a build is made of."""

    tag: str
    commit: str
    patches: Sequence[Patch]
    files: Mapping[str, bytes]  # the Dockerfile and the pinned files, naming `tag`
    context: str  # the digest of the runtime, its build settings and the other files that it copies
    watched: Sequence[Patch]  # applied or not: the files of these are verified
    stock: Tree = field(repr=False)  # those files at `commit`
    patched: Tree = field(repr=False)  # and with `patches` applied
    installed: Mapping[str, str] = field(default_factory=dict)  # where to find them in an image
    # No part of `source` or of an arm's key: a new tag upstream changes no build.
    release_files: ReleaseFiles = field(default_factory=ReleaseFiles, repr=False)
    context_above_base: str = ""  # like `context`, less build arguments that only name the base
    copied: Digests = field(default_factory=lambda: Digests({}, {}))  # beyond those in `context`
    # These reach `source` through the files that the build takes, and a key through the launches.
    workarounds: Mapping[str, Workaround] = field(default_factory=dict)
    edited: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # the files of `lines`
    promoted: BuiltImage | None = None  # taken instead of a new build, if it can be had

    @property
    def carried(self) -> list[str]:
        return [*(patch.name for patch in self.patches), *self.workarounds]

    @cached_property
    def series_digest(self) -> str:
        return digest([(p.name, digest_of(p.data), p.strip, p.reverse) for p in self.patches])

    @cached_property
    def source(self) -> str:
        files = {path: digest_of(data) for path, data in self.files.items()}
        files |= self.copied.shared
        taken = [self.promoted.artifact] if self.promoted else []
        return digest(self.tag, self.commit, self.series_digest, files, self.context, *taken)

    @cached_property
    def paths(self) -> list[str]:
        return sorted({path for patch in self.watched for path in patch.paths})

    def without(self, name: str) -> tuple["BuildSpec", list[str]]:
        """The spec without one patch, and the later patches that cannot apply without it."""
        reduced = without(self.patches, self.stock, [name])
        return replace(self, patches=reduced.patches, patched=reduced.tree), reduced.dependents


@dataclass(frozen=True)
class Arm:
    """One build that the gate tests, and the probes that it is sent."""

    name: str
    role: Role
    spec: BuildSpec
    probes: Sequence[ReadyProbe]
    patch: str | None = None  # the one that it lacks
    left_out: Sequence[str] = ()
    tests: Sequence[FixTests] = ()
    has_server: bool = True
    start_from: BuildSpec | None = None  # with `incremental`: the candidate's
    is_compared: bool = False  # the baseline, and a candidate that has one

    @property
    def everything(self) -> list[ReadyProbe | FixTests]:
        return [*self.probes, *self.tests]

    @property
    def least_boots(self) -> int:
        """More follow a crash, or if a control asks for more rounds or boots."""
        boots: Counter[object] = Counter()
        for probe in (probe.config for probe in self.probes):
            own = (
                least_boots(probe, self.role) if self.is_compared and probe.compare else probe.boots
            )
            boots[probe.server] = max(boots[probe.server], own)
        return boots.total() * self.has_server

    @property
    def is_timed(self) -> bool:
        """Whether a probe times it, so that no other arm may run beside it."""
        return self.is_compared and any(probe.config.is_timed for probe in self.probes)

    @cached_property
    def key(self) -> str:
        probes = [probe.digest for probe in self.probes] + [each.question for each in self.tests]
        verified = (self.spec.paths, self.spec.installed)
        return digest(self.role, self.spec.source, verified, probes, self.patch)

    def result(self, state: ArmState, *faults: str) -> ArmResult:
        return ArmResult(
            self.name,
            self.role,
            self.spec.tag,
            self.key,
            state,
            patch=self.patch,
            left_out=list(self.left_out),
            faults=list(faults),
        )


def arm_name(words: Sequence[str], taken: Collection[str]) -> str:
    """Safe as a file's, a CI artifact's or an image tag's name, even where case is ignored."""
    plain = (re.sub(r"\.(patch|diff)$", "", word) for word in words)
    name = re.sub(r"[^A-Za-z0-9._-]+", "_", "-".join(plain)).rstrip(".")
    if len(name) > _NAME_LENGTH or name.lower() in (other.lower() for other in taken):
        return f"{name[: _NAME_LENGTH - 9]}-{digest(words, len(taken))[:8]}"
    return name
