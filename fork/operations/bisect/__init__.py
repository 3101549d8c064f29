"""`fork bisect`: the first upstream commit at which a probe's result changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from fork.context import Context, find_tag
from fork.errors import BadInput
from fork.gate.config import secrets
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.config.probes import with_preceding
from fork.gate.run.cleanup import worker_pool
from fork.gate.runtimes.source_tree import Trees
from fork.git.commits import Commit, read_commits
from fork.git.repository import Repository
from fork.history.find import find_fixes
from fork.history.index.graph import Graph
from fork.history.index.messages import own_number
from fork.history.model import Question
from fork.ledger.receipts import TESTS_PREFIX
from fork.operations.bisect.answers import CommitAnswer
from fork.operations.bisect.arms import CommitArms
from fork.operations.bisect.fix_tests import PatchTests
from fork.operations.bisect.images import CommitImages
from fork.operations.bisect.releases import Landmarks
from fork.operations.bisect.steps import Bisected, End, Steps, graph_between
from fork.operations.bisect.trials import SavedAnswers, Trials
from fork.overlay.consistency import require_whole
from fork.overlay.series import find_name
from fork.overlay.upstream_map import parse_ref
from fork.series.fixes import find_patch_fixes
from fork.series.patches import patches_of


@dataclass(frozen=True)
class BisectOptions:
    without: Sequence[str] = ()
    rounds: int | None = None
    fresh: bool = False  # take up no answer of an interrupted run
    runtime: str | None = None
    baseline: str | None = None  # for a probe with `compare`; by default OLD


@dataclass(frozen=True)
class Culprit:
    """The one commit at which the result changes."""

    answer: CommitAnswer
    before: CommitAnswer  # of its parent
    pull_request: str | None
    is_in_new: bool  # otherwise only OLD has it
    is_in_pin: bool
    patch: str | None  # of the series, if one is mapped to it


@dataclass(frozen=True)
class Bisection:
    gate: GateConfig
    probe: Bisected
    old: End
    new: End
    answers: dict[str, CommitAnswer]  # by commit, in the order in which they were tried
    commits: dict[str, Commit]
    baseline: End | None  # if the commits were compared with one
    steps: int
    suspects: list[str]  # none if the ends agree
    culprit: Culprit | None
    later: str | None  # the newest release, or else main, if that is beyond NEW


def bisect(context: Context, name: str, old: str, new: str, options: BisectOptions) -> Bisection:
    require_whole(context.overlay)
    gate = read_gate(context.overlay, context.ledger, options.runtime)
    tests = PatchTests(context, gate, name) if name.startswith(TESTS_PREFIX) else None
    probe = _probe(gate, name, tests)
    if tests and options.rounds:
        raise BadInput(f"{name} has no rounds: it runs twice on a commit", hint="omit --rounds")
    if options.baseline and not (probe.config and probe.config.compare):
        raise BadInput(f"--baseline needs `compare`, and {name} has none", hint="leave it out")
    without = [find_name(text, context.overlay.inventory) for text in options.without]
    repository, trees = context.upstream, Trees(context.upstream)
    ends = _end(repository, old), _end(repository, new)
    baseline = _end(repository, options.baseline) if options.baseline else None
    graph = graph_between(repository, *ends)
    landmarks = Landmarks(context, (old, new, options.baseline or old))
    saved = SavedAnswers(context.root, fresh=options.fresh)
    with worker_pool(context) as pool:
        if images := CommitImages(gate, pool.run, trees) if gate.image else None:
            pool.on_stop.append(images.close)
        arms = CommitArms(context, gate, tests or name, without, landmarks, images)
        trials = Trials(gate, arms, saved, pool, trees, images.built if images else None)
        steps = Steps(context, trials, probe, options.rounds)
        pool.do([partial(steps.take_all, graph, *ends, baseline)], 1)
    saved.forget()
    found, culprit = steps.found, None
    if found and len(found.commits) == 1:
        sides = steps.answers[found.commits[0]], steps.answers[found.before]
        culprit = _culprit(context, graph, ends, *sides)
    suspects = found.commits if found else []
    commits = read_commits(repository, {*steps.answers, *suspects})
    later = landmarks.newest_after(ends[1].commit)
    return Bisection(
        gate,
        probe,
        *ends,
        steps.answers,
        commits,
        steps.baseline,
        steps.count,
        suspects,
        culprit,
        later,
    )


def _probe(gate: GateConfig, name: str, tests: PatchTests | None) -> Bisected:
    """Checks, before an hour of building, that it can be sent."""
    file = gate.overlay.config_file
    needed: list[object] = [gate.image]
    if tests:
        found = Bisected(tests.name, [tests.patch.name], None)
        needed += [gate.settings.env, gate.settings.tests]
    elif probe := next((each for each in gate.probes if each.name == name), None):
        found = Bisected(name, probe.guards, probe.config)
        needed += ((p.launch, p.config) for p in with_preceding([probe], gate.probes))
    else:
        names = [each.name for each in gate.probes]
        names += [f"{TESTS_PREFIX}PATCH"] if gate.settings.tests else []
        hint = f"name one of its probes: {', '.join(names)}"
        raise file.error(f"the gate runs no probe {name}", "gate", "probes", hint=hint)
    if gate.image and not gate.image.installed:
        problem = "a bisect needs `image.installed`, to lay a commit's files over an image"
        hint = "say there where the image has upstream's files, or use `--runtime process`"
        raise file.error(problem, "image", hint=hint)
    for variable in secrets.named_in(needed):
        secrets.expand(f"${{{variable}}}")
    return found


def _end(repository: Repository, word: str) -> End:
    if repository.is_full_id(word) and not repository.resolve(word):
        repository.fetch_refs([word.lower()])
    commit = repository.resolve(word) or find_tag(repository, word)  # which says what tags are near
    return End(commit[:12] if repository.is_full_id(word) else word, commit)


def _culprit(
    context: Context,
    graph: Graph,
    ends: tuple[End, End],
    answer: CommitAnswer,
    before: CommitAnswer,
) -> Culprit:
    commit, (old, new) = answer.commit, ends
    is_in_new = graph.contains(new.commit, commit)
    # The commit itself, and then each merge that brought it nearer to the release.
    route = reversed(list(graph.route(commit, (new if is_in_new else old).commit)))
    number = next(filter(None, (own_number(graph.commits[first]) for first, _ in route)), None)
    question = Question([parse_ref(commit)])
    [finding] = find_fixes(context.upstream, [question], context.pin, brief=True)
    overlay = context.overlay
    patches = patches_of(overlay, overlay.series.entries.values())
    fixes = find_patch_fixes(overlay, context.upstream, patches, context.pin, brief=True)
    patch = next((name for name, fix in fixes.items() if commit in fix.commits), None)
    return Culprit(answer, before, number, is_in_new, finding.history.landed, patch)
