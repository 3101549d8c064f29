"""Builds one upstream commit, and sends it the probe as the gate would."""

import os
import pkgutil
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from fork.context import Context
from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.images.release_files import ReleaseFiles
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.plan.builds import spec_on
from fork.gate.plan.comparisons import RoundBudget
from fork.gate.plan.inputs import ControlKeys
from fork.gate.run.arm import run_arm
from fork.gate.run.cleanup import ShuttingDown, WorkerPool
from fork.gate.runtimes.protocol import Unbuilt
from fork.gate.runtimes.source_tree import Trees
from fork.git.repository import blob_ids
from fork.history.model import short
from fork.ledger.receipts import digest
from fork.operations.bisect.answers import Answer, answer_of
from fork.operations.bisect.images import CommitImages
from fork.operations.bisect.releases import Landmarks, NearRelease
from fork.operations.bisect.saved import SavedAnswers
from fork.operations.bisect.series import series_on
from fork.overlay.config.runtimes import RUNTIMES
from fork.patching.model import Patch


def arm_name(commit: str) -> str:
    return f"bisect-{short(commit)}"


class Trials:
    def __init__(
        self,
        context: Context,
        gate: GateConfig,
        probe: str,
        landmarks: Landmarks,
        saved: SavedAnswers,
        pool: WorkerPool,
    ) -> None:
        self._context, self._gate, self._probe = context, gate, probe
        self._landmarks, self._saved, self._run = landmarks, saved, pool.run
        self._keys = ControlKeys(gate, os.environ)
        self._release_specs: dict[str, BuildSpec] = {}
        trees = Trees(context.upstream)
        self._images = CommitImages(gate, pool.run, trees) if gate.image else None
        if self._images:
            pool.on_stop.append(self._images.close)
        make = pkgutil.resolve_name(RUNTIMES[gate.runtime].location)
        self._runtime = make(gate, pool.run, trees, self._images.built if self._images else None)
        pool.on_stop.append(self._runtime.close)
        self.resumed: set[str] = set()

    def answer(self, commit: str, budget: RoundBudget) -> Answer:
        """Between two releases nobody knows which one's launch, or image, a commit needs. So one
        that will not run as the nearest does is also tried as the nearest on its other side."""
        repository = self._context.upstream
        if not self._images:  # so that its files ride along with the first fetch
            repository.expect_blobs(blob_ids([repository.list_tree(commit)]))
        try:
            patches = series_on(self._context, commit)
        except Unbuilt as error:
            return Answer(commit, "skipped", error.message, hint=error.hint)
        skips: list[Answer] = []
        tried: dict[bool, list[ReadyProbe]] = {}
        for release in self._landmarks.near(commit):
            probes = self._probes(release.tag)
            is_same = not self._images and any(
                _launch(p) == _launch(probes) for p in tried.values()
            )
            if release.is_later in tried or is_same:
                continue
            try:
                answer = self._answer(self._arm(commit, patches, release, probes), release, budget)
                tried[release.is_later] = probes
            except Unbuilt as error:  # that release has no image; another may
                answer = Answer(commit, "skipped", error.message, hint=error.hint)
            if answer.outcome != "skipped":
                return answer
            skips.append(answer)
        return next((skip for skip in skips if skip.release), skips[0])

    def _probes(self, tag: str) -> list[ReadyProbe]:
        """The probe and those before it. Here it counts, even if it is known to fail."""
        probes = self._gate.on_pin(tag).probes
        own = next(probe for probe in probes if probe.name == self._probe)
        alike = (p for p in probes[: probes.index(own)] if _sent_with(p) == _sent_with(own))
        *before, _ = with_preceding([*alike, own], probes)
        return [
            *(_with(p, advisory=False) for p in before),
            _with(own, advisory=False, xfail=False),
        ]

    def _arm(
        self, commit: str, patches: list[Patch], release: NearRelease, probes: list[ReadyProbe]
    ) -> Arm:
        spec = spec_on(self._gate, self._context.upstream, (release.tag, commit), patches)
        spec = replace(spec, release_files=ReleaseFiles())  # it is no release
        return Arm(
            arm_name(commit), "candidate", spec, probes, has_server=self._gate.settings.server
        )

    def _answer(self, arm: Arm, release: NearRelease, budget: RoundBudget) -> Answer:
        def owed(probe: ReadyProbe) -> RoundBudget:
            return budget if probe.name == self._probe else RoundBudget(0, 1)

        commit, images = arm.spec.commit, self._images
        below = images.of_release(self._release_spec(release)) if images else None
        key = digest(self._keys.of_arm(arm), budget, below and (below.source, below.base_layers))
        if saved := self._saved.get(key):
            self.resumed.add(commit)
            return saved
        if images:
            images.lay(arm.spec, self._release_spec(release))
        result = run_arm(arm, self._runtime, self._run, owed)
        if self._run.is_stopping:
            raise ShuttingDown  # what it saw last was our own clearing up
        carried = [patch.name for patch in arm.spec.patches]
        answer = answer_of(commit, result, self._probe)._replace(carried=carried)
        if answer.outcome != "skipped":  # the machine may have been to blame for a skip
            self._saved.put(key, answer)
        return answer

    def _release_spec(self, release: NearRelease) -> BuildSpec:
        if release.tag not in self._release_specs:
            try:
                patches = series_on(self._context, release.commit)
            except Unbuilt:
                patches = []  # the commit's patched files are laid over it anyway
            pin, repository = (release.tag, release.commit), self._context.upstream
            self._release_specs[release.tag] = spec_on(self._gate, repository, pin, patches)
        return self._release_specs[release.tag]


def _launch(probes: Sequence[ReadyProbe]) -> str:
    return digest(probes[-1].launch)


def _with(probe: ReadyProbe, **settings: object) -> ReadyProbe:
    config = msgspec.structs.replace(probe.config, **settings)
    return replace(probe, prepared=replace(probe.prepared, probe=config))


def _sent_with(probe: ReadyProbe) -> tuple[str | None, bool]:
    return probe.config.profile, probe.config.advisory
