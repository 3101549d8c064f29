"""The probe `tests:PATCH`: which files are laid on an arm, and how they are run there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from fork.gate.config.launch import Launch
from fork.git.files import Tree
from fork.ledger.ledger import digest_of
from fork.ledger.receipts import TESTS_PREFIX, digest
from fork.overlay.config.model import Tests


@dataclass(frozen=True)
class FixTests:
    patch: str
    config: Tests
    launch: Launch  # the gate's own, with the command and the variables of `gate.tests`
    commits: Sequence[str]
    modules: Sequence[str]  # what {tests} stands for
    laid: Tree = field(repr=False)
    sources: Sequence[str]  # the patch's other files
    new_names: frozenset[str] = field(repr=False)  # the identifiers that it adds to those
    written: frozenset[str] = field(repr=False)  # lines of the tests that the fix wrote or changed
    tags_own: Sequence[str] = ()  # once the fix has landed: those modules that the tag has too
    is_proposed: bool = False

    @property
    def name(self) -> str:
        return TESTS_PREFIX + self.patch

    @property
    def question(self) -> str:
        files = {path: digest_of(file.data) for path, file in self.laid.items()}
        return digest(self.launch, self.config, self.modules, files)

    @property
    def identity(self) -> str:
        """A failure on one build is remembered under this."""
        return digest(self.commits, self.launch.command, self.launch.env)

    @property
    def reaches_overlay(self) -> bool:
        return self.launch.reaches_overlay

    def wrote(self, case: str) -> bool:
        """Whether the fix added or changed this case, as far as its name tells."""
        name = case.partition("[")[0].rpartition("::")[2].strip()
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", line) for line in self.written)
