"""The arm for any upstream commit: the overlay as a bump to that commit would leave it."""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace

import msgspec

from fork.context import Context
from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.images.release_files import ReleaseFiles
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.plan.builds import spec_on
from fork.gate.runtimes.protocol import Unbuilt
from fork.git.repository import blob_ids
from fork.history.model import Finding, short
from fork.operations.bisect.fix_tests import PatchTests
from fork.operations.bisect.images import CommitImages
from fork.operations.bisect.releases import Landmarks, NearRelease
from fork.overlay import workaround_lines
from fork.overlay.overlay import load
from fork.patching.model import Patch
from fork.patching.parse.patch import reread
from fork.series.bump_plan import BumpPlanner, Choice


def arm_name(commit: str) -> str:
    return f"bisect-{short(commit)}"


def with_settings(probe: ReadyProbe, **settings: object) -> ReadyProbe:
    config = msgspec.structs.replace(probe.config, **settings)
    return replace(probe, prepared=replace(probe.prepared, probe=config))


class CommitArms:
    """What is proposed is carried too, wherever its fix has not landed. What is in `without` is
    carried nowhere."""

    def __init__(
        self,
        context: Context,
        gate: GateConfig,
        probe: str | PatchTests,
        without: Collection[str],
        landmarks: Landmarks,
        images: CommitImages | None,
    ) -> None:
        self._gate, self._probe, self._without = gate, probe, without
        self._landmarks, self._images, self._repository = landmarks, images, context.upstream
        self._context = copy(context)
        overlay = vars(self._context)["overlay"] = load(context.root, context.progress)
        overlay.series.remove([name for name in without if name in overlay.series.entries])
        self._on_releases: dict[str, list[Patch]] = {}

    def ways_to_run(self, commit: str) -> Iterator[Arm]:
        """Nobody knows which release's launch, or image, a commit between two needs. So after the
        nearest comes the nearest on its other side. Raises `Unbuilt` if there is no way."""
        if not self._images:  # so that its files ride along with the first fetch
            self._repository.expect_blobs(blob_ids([self._repository.list_tree(commit)]))
        patches, findings = self._series_on(commit)
        gate = self._with_workarounds(findings)
        given: dict[bool, Arm] = {}
        errors: list[Unbuilt] = []
        for release in self._landmarks.near(commit):
            if release.is_later in given:
                continue
            spec = spec_on(gate, self._repository, (release.tag, commit), patches)
            spec = replace(spec, release_files=ReleaseFiles())  # it need not hold that release
            arm = self._arm(gate, spec)
            launches = [each.everything[-1].launch for each in given.values()]
            if arm.everything[-1].launch in launches and not self._images:
                continue
            try:
                if self._images:
                    self._images.lay(spec, self._spec_of(release, gate))
            except Unbuilt as error:  # that release has no image; another may
                errors.append(error)
                continue
            yield given.setdefault(release.is_later, arm)
        if not given:
            raise errors[0]

    def _arm(self, gate: GateConfig, spec: BuildSpec) -> Arm:
        arm = Arm(arm_name(spec.commit), "candidate", spec, [], has_server=False)
        if isinstance(self._probe, PatchTests):
            return replace(arm, tests=[self._probe.on(gate, spec)])
        probes = self._probes(gate.on_pin(spec.tag))
        return replace(arm, probes=probes, has_server=gate.settings.server)

    def _series_on(self, commit: str) -> tuple[list[Patch], Mapping[str, Finding]]:
        inventory = self._context.overlay.inventory
        if not self._context.overlay.series.entries and not inventory.retiring:
            return [], {}
        choices: dict[str, Choice] = dict.fromkeys(inventory.retiring, "propose")
        while True:
            planner = BumpPlanner(self._context, commit, choices)
            outcomes = planner.rebase({})
            conflicts = {o.patch.name: o.conflicts for o in outcomes if o.how == "conflict"}
            # Where a bump would ask what to do with a patch whose fix is there, it is left out.
            landed = {name for name in conflicts if planner.findings[name].history.landed}
            if landed <= choices.keys():
                break
            choices |= dict.fromkeys(landed, "propose")
        for name, paths in conflicts.items():
            hint = f"leave the patch out with `--without {name}`"
            raise Unbuilt(f"{name} does not fit {', '.join(sorted(paths))}", hint=hint)
        kept = (outcome for outcome in outcomes if outcome.how not in ("empty", "left"))
        return [reread(outcome.patch, outcome.data) for outcome in kept], planner.findings

    def _with_workarounds(self, findings: Mapping[str, Finding]) -> GateConfig:
        overlay = self._context.overlay
        kept = dict(overlay.config.workarounds)
        files = workaround_lines.files_of(overlay, kept.values())
        for name, each in overlay.config.workarounds.items():
            is_out = name in self._without or (each.retiring and findings[name].history.landed)
            if is_out and (lines := kept.pop(name).lines):
                files[lines.path] = workaround_lines.cut(files[lines.path], lines)
        return self._gate.carrying(kept, files)

    def _probes(self, gate: GateConfig) -> list[ReadyProbe]:
        """Those that the gate sends first, then the probe. Even a known failure counts."""
        own = next(probe for probe in gate.probes if probe.name == self._probe)
        alike = [
            probe
            for probe in gate.probes[: gate.probes.index(own) + 1]
            if probe.config.profile == own.config.profile
            if probe.config.advisory == own.config.advisory
        ]
        *before, _ = with_preceding(alike, gate.probes)
        before = [with_settings(probe, advisory=False, compare=None) for probe in before]
        return [*before, with_settings(own, advisory=False, xfail=False)]

    def _spec_of(self, release: NearRelease, gate: GateConfig) -> BuildSpec:
        if release.tag not in self._on_releases:
            try:
                self._on_releases[release.tag], _ = self._series_on(release.commit)
            except Unbuilt:
                self._on_releases[release.tag] = []  # the commit's patched files are laid anyway
        pin = release.tag, release.commit
        return spec_on(gate, self._repository, pin, self._on_releases[release.tag])
