"""Finds the upstream commits that made a patch's change, for a patch that names none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import NamedTuple

from fork.git.commits import Commit, CommitChanges, read_commits, read_history
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.content.file_versions import (
    Lines,
    Versions,
    code_lines,
    exact_lines,
    signed,
    telling,
)
from fork.history.content.fix import paths_that_count
from fork.history.index.commits import CommitIndex
from fork.history.index.graph import Graph
from fork.history.index.messages import plain_title, title_of
from fork.history.model import Edit, short

_ENOUGH_IF_NAMED = 0.75
_ENOUGH_UNNAMED = 0.9
_FEW_LINES = 3  # so few may be part of any large commit by chance


@dataclass(frozen=True)
class Clues:
    carried: Mapping[str, Edit]
    title: str | None = None
    hints: Sequence[str] = ()  # commit ids from the patch's header, whole or abbreviated


class Origin(NamedTuple):
    commits: tuple[str, ...]  # full ids, oldest first
    how: str  # "same title; it makes 100% of the patch's change"


def find_origins(
    repository: Repository, patches: Sequence[Clues], pin: str, *, until: str | None = None
) -> list[Origin | None]:
    """For each patch its origin, or None where content confirms no commit.

    The search covers what came after the commit `pin`: on any branch or tag, or only up to the
    commit `until`. Without `until`, a hinted commit counts wherever it is.
    """
    tips = [until] if until else [*repository.branches.values(), *repository.tags.values()]
    hinted = repository.find_commits(hint for clues in patches for hint in clues.hints)
    graph = Graph(read_history(repository, tips or [pin], [pin]))
    outside = {} if until else read_commits(repository, set(hinted.values()) - graph.commits.keys())
    if outside:
        graph = Graph([*outside.values(), *graph.commits.values()])
    with ObjectReader(repository) as objects:
        survey = CommitIndex(repository, graph, Versions(objects))
        survey.load(graph.commits.values())
        main = until or repository.default_branch or pin
        searches = [_Search(survey, clues, hinted, main) for clues in patches]
        origins = [search.origin() for search in searches]
        if objects.missed and objects.fetch():
            origins = [search.origin() for search in searches]
    return origins


class _Search:
    def __init__(
        self, survey: CommitIndex, clues: Clues, hinted: dict[str, str], main: str
    ) -> None:
        self._survey = survey
        self._main = main
        self._hints = {hinted[hint] for hint in clues.hints if hint in hinted}
        self._title = plain_title(clues.title or "")
        edits = {path: clues.carried[path] for path in paths_that_count(clues.carried)}
        self._is_exact = not any(map(_code_of, edits.values()))
        read = _text_of if self._is_exact else _code_of
        self._wanted = {path: lines for path, edit in edits.items() if (lines := read(edit))}
        self._total = _size(self._wanted)

    def origin(self) -> Origin | None:
        made = {commit.oid: self._made_by(commit) for commit in self._candidates()}
        commits = self._survey.graph.commits
        for oid, lines in made.items():
            share, naming = _size(lines) / self._total, self._naming(commits[oid])
            enough = _ENOUGH_IF_NAMED if naming else _ENOUGH_UNNAMED
            if share >= enough and (naming or self._is_no_chance(oid)):
                lead = naming or "found by content"
                return Origin((oid,), f"{lead}; it makes {share:.0%} of the patch's change")
        return self._several(made)

    def _several(self, made: dict[str, dict[str, Lines]]) -> Origin | None:
        """A patch that squashes commits: each of them is mostly within it."""
        left, parts = dict(self._wanted), []
        for oid, lines in sorted(made.items(), key=lambda pair: -_size(pair[1])):
            fresh = _size({path: left[path] & lines[path] for path in lines})
            is_own = oid in self._hints or _size(lines) >= 0.75 * self._whole_size(oid)
            if fresh and is_own and fresh >= _size(lines) / 2:
                left |= {path: left[path] - lines[path] for path in lines}
                parts.append(oid)
        share = 1 - _size(left) / max(1, self._total)
        if len(parts) < 2 or share < _ENOUGH_UNNAMED:
            return None
        ordered = tuple(commit.oid for commit in self._survey.graph.in_order(parts))
        listed = ", ".join(map(short, ordered))
        return Origin(ordered, f"found by content: {listed} make {share:.0%} of the patch's change")

    def _candidates(self) -> list[Commit]:
        """Hinted first, then those with its title; the main line's before their picks."""
        survey = self._survey
        paths = {other for path in self._wanted for other in survey.namesakes(path)}
        named = [commit for commit in survey.touching(paths) if self._naming(commit)]
        others = survey.touching(p for p in paths if any(_is_same_file(p, w) for w in self._wanted))
        return sorted(
            (c for c in named + others if len(c.parents) < 2 or c.oid in self._hints),
            key=lambda commit: (
                commit.oid not in self._hints or not self._is_published(commit),
                not self._naming(commit),
                not survey.graph.contains(self._main, commit.oid),
            ),
        )

    def _is_published(self, commit: Commit) -> bool:
        """A `From` line often names the author's own commit, not the one upstream took."""
        repository, graph = self._survey.repository, self._survey.graph
        tips = (self._main, *repository.branches.values(), *repository.tags.values())
        return any(graph.contains(tip, commit.oid) for tip in tips)

    def _naming(self, commit: Commit) -> str | None:
        if commit.oid in self._hints:
            return "named in its header"
        return (
            "same title" if self._title and self._title == plain_title(title_of(commit)) else None
        )

    def _made_by(self, commit: Commit) -> dict[str, Lines]:
        """The patch's lines that a commit changes too, by the patch's paths."""
        changes, made = self._survey.changes[commit.oid], {}
        for path, wanted in self._wanted.items():
            options = (
                self._lines(changes, other) & wanted for other in _counterparts(path, changes)
            )
            made[path] = max(options, key=Counter.total, default=Counter())
        return made

    def _is_no_chance(self, oid: str) -> bool:
        return self._total > _FEW_LINES or self._whole_size(oid) <= 2 * self._total

    def _whole_size(self, oid: str) -> int:
        """How many lines a commit changes in the patch's files."""
        changes = self._survey.changes[oid]
        paths = {other for path in self._wanted for other in _counterparts(path, changes)}
        return sum(telling(self._lines(changes, path)).total() for path in paths)

    def _lines(self, changes: CommitChanges, path: str) -> Lines:
        versions = self._survey.versions
        misses = versions.misses
        lines = versions.changed_lines(changes[path], exact=self._is_exact)
        return lines if versions.misses == misses else Counter()


def _counterparts(path: str, changes: CommitChanges) -> list[str]:
    return [path] if path in changes else [p for p in changes if basename(p) == basename(path)]


def _is_same_file(path: str, other: str) -> bool:
    """A packager's patch may be rooted a folder above or below upstream's tree."""
    return f"/{path}".endswith(f"/{other}") or f"/{other}".endswith(f"/{path}")


def _code_of(edit: Edit) -> Lines:
    added, removed = (Counter(code_lines(b"\n".join(side))) for side in edit)
    return telling(signed(added - removed, removed - added))


def _text_of(edit: Edit) -> Lines:
    added, removed = (Counter(exact_lines(b"".join(side))) for side in edit)
    return signed(added - removed, removed - added)


def _size(lines: Mapping[str, Lines]) -> int:
    return sum(each.total() for each in lines.values())
