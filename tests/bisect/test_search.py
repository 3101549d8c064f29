"""The search alone, on graphs that are drawn as text or at random."""

import math
import random

import pytest

from fork.git.commits import Commit
from fork.history.index.graph import Graph
from fork.operations.bisect.search import Try, search

LINE = "a b:a c:b d:c e:d f:e g:f h:g"
# r1 and r2 are a release branch.
RELEASE = "a r1:a r2:r1 b:a c:b d:c"
MERGED_BACK = "a r1:a r2:r1 b:a c:b m:c,r2 d:m"
# x, y and z are a pull request that was begun before b.
PULL = "a b:a x:a y:x z:y c:b m:c,z d:m"
NESTED = "a x:a p:a q:p n:x,q b:a m:b,n"
OCTOPUS = "a x:a y:a z:a m:a,x,y,z"


def graph_of(parents):
    return Graph([Commit(oid, list(each), 0, 0, "", "") for oid, each in parents.items()])


def bisect(whole, old, new, passes, broken=()):
    """As the command does, it reads history back to the merge base and no further."""
    base = [c for c in whole.commits if whole.contains(old, c) and whole.contains(new, c)][-1]
    graph = Graph([whole.commits[base], *whole.between(base, old, new)])
    results, forecasts = {old: passes(old), new: passes(new)}, []
    while isinstance(step := search(graph, old, new, results), Try):
        assert step.commit not in results
        results[step.commit] = None if step.commit in broken else passes(step.commit)
        forecasts.append(step.steps_left)
    return step, results, forecasts


@pytest.mark.parametrize(
    ("drawn", "ends", "failing", "broken", "expected"),
    [
        (LINE, "a h", "b c d e f g h", "", "b"),
        (LINE, "a h", "h", "", "h"),
        (LINE, "a h", "a b c", "", "d"),
        (LINE, "h a", "e f g h", "", "e"),
        (LINE, "a b", "b", "", "b"),
        (LINE, "a h", "g h", "b c d e", "g"),
        (LINE, "a h", "e f g h", "d", "d e"),
        (LINE, "a h", "e f g h", "e f", "e f g"),
        (LINE, "a h", "h", "b c d e f g", "b c d e f g h"),
        (RELEASE, "r2 d", "c d", "", "c"),
        (RELEASE, "r2 d", "b c d", "", "b"),
        (RELEASE, "r2 d", "a r1 b c d", "", "r2"),
        (RELEASE, "r2 d", "b c d", "a", "r1 b"),
        (RELEASE, "b r2", "r1 r2", "", "r1"),
        (MERGED_BACK, "r2 d", "c m d", "", "c"),
        (MERGED_BACK, "r1 d", "r2 m d", "", "r2"),
        (PULL, "b d", "y z m d", "", "y"),
        (PULL, "b d", "x y z m d", "", "x"),
        (PULL, "b d", "m d", "", "m"),
        (PULL, "b d", "y z m d", "m", "y"),
        (PULL, "b d", "z m d", "z", "z m"),
        (PULL, "b d", "m d", "m", "m d"),
        # b fixed an older bug, which the pull request's commits still have. None is to blame.
        (PULL, "b d", "a x y z m d", "", "m"),
        (NESTED, "a m", "q n m", "", "q"),
        (OCTOPUS, "a m", "z m", "", "z"),
        ("a b:a x y:x m:b,y", "a m", "x y m", "", "m"),
    ],
)
def test_the_commit_at_which_the_result_changes(drawn, ends, failing, broken, expected):
    words = (word.partition(":") for word in drawn.split())
    graph = graph_of({oid: filter(None, parents.split(",")) for oid, _, parents in words})
    found, _, _ = bisect(graph, *ends.split(), lambda c: c not in failing.split(), broken.split())
    assert found.commits == expected.split()


@pytest.mark.parametrize(("broken", "most_steps"), [((), 10), (range(100, 700), 30)])
def test_steps_grow_with_the_logarithm_even_beside_a_long_broken_run(broken, most_steps):
    graph = graph_of({str(n): [str(n - 1)] * bool(n) for n in range(1001)})
    found, _, forecasts = bisect(graph, "0", "1000", lambda c: int(c) < 701, set(map(str, broken)))
    assert found.commits == ["701"]
    assert len(forecasts) <= most_steps
    assert forecasts[0] == math.ceil(math.log2(1000))
    assert forecasts == sorted(forecasts, reverse=True)


def random_history(chance):
    parents = {"0": []}
    for n in range(1, chance.randint(3, 40)):
        recent = list(parents)[-chance.choice([1, 2, 4, 12]) :]
        parents[str(n)] = chance.sample(recent, min(len(recent), chance.choice([1, 1, 1, 2, 2, 3])))
    graph = graph_of(parents)
    return graph, *chance.sample(list(parents), 2)


def test_on_any_graph_one_cause_is_found_and_skips_never_hide_it():
    for seed in range(1500):
        chance = random.Random(seed)
        graph, old, new = random_history(chance)
        cause = chance.choice([*graph.between(old, new), *graph.between(new, old)]).oid
        passes = {commit: not graph.contains(commit, cause) for commit in graph.commits}
        broken = {commit for commit in graph.commits if chance.random() < seed % 3 * 0.2}
        found, results, _ = bisect(graph, old, new, passes.get, broken)
        assert cause in found.commits, seed
        assert len(found.commits) == 1 or None in results.values(), seed


def test_whatever_the_results_a_named_commit_was_seen_to_differ_from_its_parent():
    for seed in range(500):
        chance = random.Random(seed)
        graph, old, new = random_history(chance)
        passes = {commit: chance.random() < 0.5 for commit in graph.commits}
        found, results, _ = bisect(graph, old, new, (passes | {old: True, new: False}).get)
        [commit] = found.commits
        assert found.before in graph.commits[commit].parents, seed
        assert results[found.before] != results[commit], seed
