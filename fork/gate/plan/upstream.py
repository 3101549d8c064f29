"""All that planning a gate asks of upstream. A box without git has the answers on record."""

from collections.abc import Collection, Sequence

from fork.context import Context
from fork.gate.config.gate import GateConfig
from fork.gate.images.release_files import ReleaseFiles, release_files_of
from fork.gate.upstream_tests.arm_files import UpstreamTests
from fork.git.files import Tree
from fork.git.repository import Repository
from fork.patching.model import Patch
from fork.series.fixes import find_patch_fixes


class UpstreamFacts:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def pin(self, context: Context) -> str:
        return context.pin

    def has(self, commit: str) -> bool:
        return bool(self._repository.find_commits([commit]))

    def files(self, commit: str, paths: Collection[str]) -> Tree:
        return self._repository.read_files(commit, paths)

    def release_files(self, gate: GateConfig, tag: str, commit: str) -> ReleaseFiles:
        return release_files_of(gate, self._repository, tag, commit)

    def tests(self, gate: GateConfig, patches: Sequence[Patch], pin: str) -> UpstreamTests:
        fixes = find_patch_fixes(gate.overlay, self._repository, patches, pin, brief=True)
        return UpstreamTests(gate, self._repository, fixes)
