"""Takes the steps of one bisect: its two ends, and then each commit that the search asks for."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Undetermined
from fork.formats.report import count
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.run.logs import log_path
from fork.git.commits import common_ancestor, read_commits, read_history
from fork.git.repository import Repository
from fork.history.find import find_fixes
from fork.history.index.graph import Graph
from fork.history.model import Question, short
from fork.operations.bisect.answers import (
    CommitAnswer,
    budget_for,
    held_against,
    judged_by,
    limits_between,
    unless_hidden,
    with_rate,
)
from fork.operations.bisect.arms import arm_name
from fork.operations.bisect.fix_tests import cases_between, judged_on
from fork.operations.bisect.search import Suspects, Try, search
from fork.operations.bisect.trials import Trials
from fork.overlay.config.probes import Probe
from fork.overlay.upstream_map import parse_ref

_LAST_WORDS = 12


class End(NamedTuple):
    name: str  # as the user wrote it
    commit: str


class Bisected(NamedTuple):
    """The probe, which is one in fork.yaml or else a patch's tests."""

    name: str
    guards: Collection[str]
    config: Probe | None


def graph_between(repository: Repository, old: End, new: End) -> Graph:
    """Both ends' history, back to the commit at which they part."""
    if old.commit == new.commit:
        problem = f"{old.name} and {new.name} are the same commit"
        raise BadInput(problem, hint="name two releases at which the probe's result differs")
    if (base := common_ancestor(repository, [old.commit, new.commit])) is None:
        problem = f"{old.name} and {new.name} share no history"
        if repository.is_shallow:
            raise Undetermined(problem, hint="the clone is shallow: run `git fetch --unshallow`")
        raise BadInput(problem, hint="name two releases of one project")
    above = read_history(repository, [old.commit, new.commit], [base])
    return Graph([read_commits(repository, [base])[base], *above])


def _as_it_is(answer: CommitAnswer) -> CommitAnswer:
    return answer


class Steps:
    def __init__(
        self, context: Context, trials: Trials, probe: Bisected, rounds: int | None
    ) -> None:
        self._context, self._trials, self._probe = context, trials, probe
        repeat, boots = (probe.config.repeat, probe.config.boots) if probe.config else (1, 1)
        self._budget = RoundBudget(max(repeat, rounds or 0), boots)
        # What an answer means depends on how the ends differ.
        self._read: Callable[[CommitAnswer], CommitAnswer] = _as_it_is
        self.baseline: End | None = None  # if commits are compared with one
        self.count = 0  # of the steps between the ends
        self.answers: dict[str, CommitAnswer] = {}
        self.found: Suspects | None = None  # and stays so if the ends agree

    def take_all(self, graph: Graph, old: End, new: End, baseline: End | None) -> None:
        """What the probe itself expects comes first, unless the user named a `baseline`."""
        if (config := self._probe.config) is None:
            do_differ = self._cases_differ(old, new)
        else:
            do_differ = baseline is None and self._results_differ(old, new)
            if config.compare and not do_differ:
                do_differ = self._comparisons_differ(old, new, baseline or old)
        if not do_differ:
            return
        found = self._search(graph, old.commit, new.commit)
        # A change on OLD's release branch explains nothing if NEW got the same change from main.
        if twin := self._twin_in(graph, new.commit, found):
            self._step(twin, f"the same change as {short(found.commits[0])}")
            if self.answers[twin].passes == self.answers[old.commit].passes:
                found = self._search(graph, twin, new.commit)
        self.found = found

    def _cases_differ(self, old: End, new: End) -> bool:
        cases, failing_end = cases_between(*(ends := [self._try_end(old), self._try_end(new)]))
        if cases:
            self._read = partial(judged_on, cases=cases, failing_end=failing_end)
            self.answers = {commit: self._read(each) for commit, each in self.answers.items()}
        elif ends[0].passes != ends[1].passes:
            reason = ends[0].reason or ends[1].reason
            raise Undetermined(
                f"{self._probe.name} fails at one end only, in a case that the other does not run",
                details=[reason],
                hint="name two releases that both run it",
            )
        return bool(cases)

    def _results_differ(self, old: End, new: End) -> bool:
        failing = [end for end in (old, new) if not self._try_end(end).passes]
        if len(failing) != 1:
            return False
        usual, failing_end = self._budget, self.answers[failing[0].commit]
        self._budget = budget_for(failing_end, usual)
        self._read = partial(held_against, failing_end=failing_end)
        # The other end may have passed by luck.
        return self._budget == usual or bool(self._try_end(new if failing == [old] else old).passes)

    def _comparisons_differ(self, old: End, new: End, baseline: End) -> bool:
        self.baseline, self._read = baseline, _as_it_is
        if limits := self._compare_ends(baseline, old, new):
            usual, failing_end = self._budget, self._ends_by_result(old, new, limits)[0]
            self._budget = budget_for(with_rate(failing_end, limits), usual)
            limits = limits if self._budget == usual else self._compare_ends(baseline, old, new)
        if not limits:
            return False
        passing_end = self._ends_by_result(old, new, limits)[1]
        self.answers = {commit: judged_by(each, limits) for commit, each in self.answers.items()}
        self._read = lambda answer: unless_hidden(judged_by(answer, limits), limits, passing_end)
        return True

    def _compare_ends(self, *ends: End) -> dict[str, float]:
        for end in {each.commit: each for each in ends}.values():
            self._try_end(end)
        return limits_between(*(self.answers[end.commit] for end in ends))

    def _ends_by_result(
        self, old: End, new: End, limits: Mapping[str, float]
    ) -> list[CommitAnswer]:
        """The one that fails, and then the other."""
        ends = (judged_by(self.answers[end.commit], limits) for end in (old, new))
        return sorted(ends, key=lambda answer: bool(answer.passes))

    def _try_end(self, end: End) -> CommitAnswer:
        if (answer := self._try(end.commit, end.name)).outcome != "skipped":
            return answer
        log = f"the end of {log_path(arm_name(end.commit))}:"
        raise Undetermined(
            f"{self._probe.name} cannot be judged at {end.name}: {answer.reason}",
            details=[log, *answer.log[-_LAST_WORDS:]] if answer.log else [],
            hint=answer.hint
            or "name another release; or, if this is the fault that you look "
            "for, give the probe a `signature` that matches the log",
        )

    def _search(self, graph: Graph, old: str, new: str) -> Suspects:
        while True:
            results = {commit: answer.passes for commit, answer in self.answers.items()}
            if not isinstance(step := search(graph, old, new, results), Try):
                return step
            self._step(step.commit, f"about {count(step.steps_left, 'step')} left")

    def _step(self, commit: str, why: str) -> None:
        self.count += 1
        self._try(commit, f"step {self.count}, {why}")

    def _try(self, commit: str, why: str) -> CommitAnswer:
        subject = read_commits(self._context.upstream, [commit])[commit].subject
        baseline = self.baseline.commit if self.baseline else None
        with self._context.progress(f"{why}: {short(commit)} {subject}"):
            answer = self._trials.answer(commit, self._budget, baseline)
        self.answers[commit] = self._read(answer)
        return self.answers[commit]

    def _twin_in(self, graph: Graph, new: str, found: Suspects) -> str | None:
        """The commit in `new` that makes the same change as the one that was found outside it."""
        if len(found.commits) > 1 or graph.contains(new, found.commits[0]):
            return None
        question = Question([parse_ref(found.commits[0])])
        [finding] = find_fixes(self._context.upstream, [question], new, brief=True)
        twin = finding.via if finding.history.landed else None
        return twin if twin in graph.commits and twin != new else None
