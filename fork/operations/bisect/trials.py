"""Runs one upstream commit's arm, unless an interrupted bisect has its answer."""

import os
import pkgutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from fork.errors import writing
from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe
from fork.gate.plan.arms import Arm
from fork.gate.plan.inputs import ControlKeys
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.run.arm import run_arm
from fork.gate.run.cleanup import ShuttingDown, WorkerPool
from fork.gate.run.pair import compare_builds
from fork.gate.runtimes.protocol import Unbuilt
from fork.gate.runtimes.source_tree import Trees
from fork.ledger.receipts import ArmResult, BuiltImage, digest
from fork.operations.bisect.answers import CommitAnswer, answer_of, compared_answer_of
from fork.operations.bisect.arms import CommitArms, with_settings
from fork.operations.bisect.fix_tests import tested_answer_of
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.transaction import work_folder

_RESUME_SECONDS = 7 * 24 * 3600  # the machine is not in an answer's key, and does change


class SavedAnswers:
    """A key is the digest of all that shaped the answer, so no other question can find it."""

    def __init__(self, root: Path, *, fresh: bool) -> None:
        self._folder, self._fresh = work_folder(root) / "bisect", fresh
        self._used: set[Path] = set()
        self._folder.mkdir(exist_ok=True)
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _RESUME_SECONDS:
                    path.unlink()

    def get(self, key: str) -> CommitAnswer | None:
        self._used.add(path := self._folder / key)
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            answer = msgspec.json.decode(path.read_bytes(), type=CommitAnswer)
            return None if self._fresh else answer._replace(is_resumed=True)
        return None

    def put(self, key: str, answer: CommitAnswer) -> None:
        """A file that a kill cuts short is no JSON, and so is not taken up."""
        with writing(path := self._folder / key):
            path.write_bytes(msgspec.json.encode(answer))

    def forget(self) -> None:
        for path in self._used:
            path.unlink(missing_ok=True)


class Trials:
    """`images` has one for each arm's source by the time that the arm runs, or is None."""

    def __init__(
        self,
        gate: GateConfig,
        arms: CommitArms,
        saved: SavedAnswers,
        pool: WorkerPool,
        trees: Trees,
        images: dict[str, BuiltImage] | None,
    ) -> None:
        self._arms, self._saved, self._pool, self._images = arms, saved, pool, images
        self._keys = ControlKeys(gate, os.environ)
        make = pkgutil.resolve_name(RUNTIMES[gate.runtime].location)
        self._runtime = make(gate, pool.run, trees, images)
        pool.on_stop.append(self._runtime.close)
        self._baseline: Arm | None = None
        self._baseline_result: ArmResult | None = None

    def answer(self, commit: str, budget: RoundBudget, baseline: str | None) -> CommitAnswer:
        """With a `baseline`, the answer is how the commit differs from that one, which must be
        asked about first."""
        skips = []
        try:
            for arm in self._arms.ways_to_run(commit):
                if commit == baseline:
                    self._baseline = replace(arm, name=f"{arm.name}-baseline")
                    self._baseline_result = None
                answer = self._answer(arm, budget, self._baseline if baseline else None)
                if answer.outcome != "skipped":
                    return answer
                skips.append(answer)
        except Unbuilt as error:
            return CommitAnswer(commit, "skipped", error.message, hint=error.hint)
        return skips[0]

    def _answer(self, arm: Arm, budget: RoundBudget, baseline: Arm | None) -> CommitAnswer:
        key = digest(self._key(arm), budget, baseline and self._key(baseline))
        if saved := self._saved.get(key):
            return saved
        answer = self._compare(baseline, arm, budget) if baseline else self._send(arm, budget)
        if self._pool.run.is_stopping:
            raise ShuttingDown  # what it saw last was our own clearing up
        answer = answer._replace(carried=arm.spec.carried)
        if answer.outcome != "skipped":  # the machine may have been to blame for a skip
            self._saved.put(key, answer)
        return answer

    def _send(self, arm: Arm, budget: RoundBudget) -> CommitAnswer:
        own = arm.everything[-1]

        def owed(probe: ReadyProbe) -> RoundBudget:
            return budget if probe.name == own.name else RoundBudget(0, 1)

        result = run_arm(arm, self._runtime, self._pool.run, owed)
        if arm.tests:
            return tested_answer_of(arm.spec.commit, result, arm.tests[0])
        return answer_of(arm.spec.commit, result, own.name)

    def _compare(self, baseline: Arm, arm: Arm, budget: RoundBudget) -> CommitAnswer:
        old, new = (
            replace(x, probes=[*x.probes[:-1], with_settings(x.probes[-1], repeat=budget.least)])
            for x in (baseline, arm)
        )
        self._baseline_result, result = compare_builds(
            old, new, self._runtime, self._pool, self._baseline_result
        )
        return compared_answer_of(arm.spec.commit, result, arm.probes[-1].name)

    def _key(self, arm: Arm) -> str:
        image = self._images[arm.spec.source] if self._images else None
        return digest(self._keys.of_arm(arm), image and (image.source, image.base_layers))
