"""What `fork build` keeps in the ledger so that a box can plan the gate as if it had upstream.

It holds answers, not the plan. So probes and launches may change after the build, and whatever
would change an image shows as another `source`.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Sequence

import msgspec

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.gate.config.gate import GateConfig
from fork.gate.images.release_files import ReleaseFiles
from fork.gate.plan.arms import BuildSpec
from fork.gate.plan.upstream import UpstreamFacts
from fork.gate.upstream_tests.arm_files import UpstreamTests, launch_of_tests
from fork.gate.upstream_tests.probe import FixTests
from fork.git.files import File, Tree
from fork.git.repository import Repository
from fork.patching.model import Patch


class RecordedProbe(msgspec.Struct, frozen=True):
    """A `FixTests`, less what fork.yaml says."""

    commits: list[str]
    modules: list[str]
    laid: dict[str, File]
    sources: list[str]
    new_names: frozenset[str]
    written: frozenset[str]
    tags_own: list[str]
    is_proposed: bool


class BuildRecord(msgspec.Struct):
    """Users keep these with the ledger: add fields, and never change one."""

    installed: dict[str, str] = {}
    upstream: dict[str, dict[str, File | None]] = {}  # by commit and path; None: no such file
    test_paths: list[str] = []
    has_tests: dict[str, bool] = {}  # for each patch that was looked at
    tests: dict[str, RecordedProbe] = {}  # by the patch's state, the commit and its name
    inputs: dict[str, str] = {}  # the digests of the overlay's files that the builds took
    folder: list[str] = []  # the overlay's place in its repository, if they took files above it
    above: dict[str, bytes | None] = {}  # those; None for one that was too large to keep

    def encode(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self, order="deterministic"))

    @classmethod
    def decode(cls, data: bytes) -> "BuildRecord":
        try:
            return msgspec.msgpack.decode(zlib.decompress(data), type=cls)
        except msgspec.ValidationError as error:
            raise BadInput(f"the build cannot be read: {error}", hint="upgrade forkgate") from None


class Outdated(Refused):
    def __init__(self, changes: Iterable[str]) -> None:
        hint = "bring the overlay as it was built, or run `fork build --push` and start a new box"
        message = "this image was built before the overlay changed"
        super().__init__(message, details=changes, hint=hint)


class RecordingUpstream(UpstreamFacts):
    def __init__(self, repository: Repository) -> None:
        super().__init__(repository)
        self.record = BuildRecord()

    def files(self, commit: str, paths: Collection[str]) -> Tree:
        found = super().files(commit, paths)
        self.record.upstream.setdefault(commit, {}).update({p: found.get(p) for p in paths})
        return found

    def tests(self, gate: GateConfig, patches: Sequence[Patch], pin: str) -> UpstreamTests:
        tests = super().tests(gate, patches, pin)
        self.record.has_tests = {patch.name: patch.name in tests for patch in patches}
        self.record.test_paths = _test_paths(gate)
        return _RecordedTests(gate, self.record, tests)


class RecordedUpstream(UpstreamFacts):
    """Refuses a question that the build did not ask, since the overlay is then another."""

    def __init__(self, record: BuildRecord, commit: str) -> None:
        self._record, self._commit = record, commit

    def pin(self, context: Context) -> str:
        return self._commit

    def has(self, commit: str) -> bool:
        return commit in self._record.upstream

    def files(self, commit: str, paths: Collection[str]) -> Tree:
        known = self._record.upstream[commit]
        if new := sorted(set(paths) - known.keys()):
            raise Outdated(f"the series now touches {path}" for path in new)
        return {path: file for path in paths if (file := known[path])}

    def release_files(self, gate: GateConfig, tag: str, commit: str) -> ReleaseFiles:
        return ReleaseFiles()  # the build has checked them

    def tests(self, gate: GateConfig, patches: Sequence[Patch], pin: str) -> UpstreamTests:
        is_known = all(patch.name in self._record.has_tests for patch in patches)
        if patches and not (is_known and _test_paths(gate) == self._record.test_paths):
            raise Outdated(["the gate now runs tests that the build did not record"])
        return _RecordedTests(gate, self._record, None, [patch.name for patch in patches])


class RecordedTrees:
    """Of each arm's tree, the files that its tests need."""

    def __init__(self, record: BuildRecord) -> None:
        self._record = record

    def files(self, spec: BuildSpec, is_wanted: Callable[[str], bool]) -> Tree:
        known = self._record.upstream[spec.commit].items()
        tree = {path: file for path, file in known if file and path not in spec.stock}
        return {path: file for path, file in (tree | spec.patched).items() if is_wanted(path)}


class _RecordedTests(UpstreamTests):
    """Each probe goes through the record, so that both sides get the very same one."""

    def __init__(
        self,
        gate: GateConfig,
        record: BuildRecord,
        live: UpstreamTests | None,
        wanted: Collection[str] | None = None,
    ) -> None:
        self._gate, self._record, self._live, self._wanted = gate, record, live, wanted

    def __contains__(self, patch: str) -> bool:
        is_wanted = self._wanted is None or patch in self._wanted
        return is_wanted and self._record.has_tests.get(patch, False)

    def carried(self, spec: BuildSpec, name: str) -> FixTests:
        made = self._live.carried(spec, name) if self._live else None
        return self._through_record(spec, name, f"carried {spec.commit} {name}", made)

    def proposed(self, spec: BuildSpec, name: str, control: BuildSpec | None) -> FixTests:
        made = self._live.proposed(spec, name, control) if self._live else None
        return self._through_record(spec, name, f"proposed {spec.commit} {name}", made)

    def _through_record(
        self, spec: BuildSpec, name: str, key: str, made: FixTests | None
    ) -> FixTests:
        if made:
            self._record.tests[key] = msgspec.convert(made, RecordedProbe, from_attributes=True)
        if (kept := self._record.tests.get(key)) is None:
            raise Outdated([f"the build did not record the tests of {name} at {spec.tag}"])
        config, launch = self._gate.settings.tests, launch_of_tests(self._gate, spec)
        assert config is not None
        return FixTests(name, config, launch, **msgspec.structs.asdict(kept))


def _test_paths(gate: GateConfig) -> list[str]:
    return gate.settings.tests.paths if gate.settings.tests else []
