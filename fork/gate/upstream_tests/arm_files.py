"""Works out the test files that each arm gets.

Where the pin lacks the fix, they are the pin's own with the fix's changes merged in, since a whole
file from upstream's later history may need other later changes. Where the fix has landed, they are
the files as the fix left them, helpers included, since upstream may have weakened any of them.
"""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import msgspec

from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import Launch, launch_of, with_tag
from fork.gate.plan.arms import BuildSpec
from fork.gate.plan.leaving_out import settings_for
from fork.gate.upstream_tests.probe import FixTests
from fork.git.commits import Change, read_changes, read_history
from fork.git.files import File, Tree
from fork.git.repository import Repository
from fork.history.model import Finding, short
from fork.overlay.config.model import LogRules, Ready
from fork.patching.model import Patch
from fork.patching.rebase.close.file import merge_closely
from fork.patching.rebase.close.weave import Doubt
from fork.patching.rebase.merge import merge_cleanly
from fork.series.backports.set_aside import set_aside_in
from fork.series.guards.fix_tests import (
    changed_tests,
    is_code,
    is_test_file,
    is_test_module,
    root_of,
    runnable,
)

_IDENTIFIER = re.compile(rb"[A-Za-z_]\w*")
_OPENS_A_CASE = re.compile(r"\s*((pub|async|public|static|void)\s+)*(def|fn|func|void|it|test)\b")
_ASSIGNMENT = re.compile(r"[\w ]+(:[^=]+)?=")
_COMMITS_NAMED = 3


class UpstreamTests:
    """`findings` are those of the patches that are to have such a probe, if they bring tests."""

    def __init__(
        self, gate: GateConfig, repository: Repository, findings: Mapping[str, Finding]
    ) -> None:
        self._gate, self._repository, self._findings = gate, repository, findings
        self._paths = gate.settings.tests.paths if gate.settings.tests else []
        commits = {name: finding.commits for name, finding in findings.items()}
        self._changes = changed_tests(repository, commits, self._paths)
        versions = (
            entry.oid
            for files in self._changes.values()
            for changes in files.values()
            for change in changes
            for entry in change
            if entry and entry.is_blob
        )
        self._blobs = repository.read_blobs(set(versions))

    def __contains__(self, patch: str) -> bool:
        return patch in self._changes

    def carried(self, spec: BuildSpec, name: str) -> FixTests:
        """The tests of a carried patch, for the build that has it and the one that lacks it."""
        patch, files = next(p for p in spec.watched if p.name == name), self._changes[name]
        at_pin = self._repository.read_entries([self._repository.list_tree(spec.commit, files)])[0]
        adapted = {path: spec.patched[path] for path in patch.paths if path in spec.patched}
        laid = {
            path: self._merged(name, path, at_pin.get(path))
            or adapted.get(path)
            or self._as_written(name, path)
            for path in files
        }
        return self._probe(spec, patch, laid)

    def proposed(self, spec: BuildSpec, name: str, control: BuildSpec | None) -> FixTests:
        """For the candidate. A pick's original is from another branch, whose tests may not load
        here, so it gets those of its control."""
        finding, files = self._findings[name], self._changes[name]
        if finding.is_ancestor or control is None:
            source = finding.commits[-1]
            laid = {path: self._as_written(name, path) for path in files}
        else:
            source, laid = control.commit, dict(self.carried(control, name).laid)
        now = self._repository.list_tree(spec.commit)
        laid = self._helpers(spec, source, laid) | laid
        probe = self._probe(spec, next(p for p in spec.watched if p.name == name), laid)
        in_tag = self._repository.read_entries([{path: now[path] for path in laid if path in now}])
        tags_own = [path for path in probe.modules if path in now and in_tag[0] != laid]
        return replace(probe, tags_own=tags_own, is_proposed=True)

    def _helpers(self, spec: BuildSpec, source: str, tests: Tree) -> Tree:
        """What `tests` may lean on, as `source` has it. Code that was added since is emptied."""
        now, then = (self._repository.list_tree(commit) for commit in (spec.commit, source))
        ours = {path for patch in spec.patches for path in patch.paths}
        roots = tuple(map(root_of, tests))
        above = {str(up / "conftest.py") for path in tests for up in PurePosixPath(path).parents}
        words = {word.decode() for f in tests.values() for word in _IDENTIFIER.findall(f.data)}
        changed = [
            path
            for path in now.keys() | then.keys()
            if now.get(path) != then.get(path) and path not in ours
            if path in above or (path.startswith(roots) and is_test_file(path, self._paths))
            if not is_test_module(path) or PurePosixPath(path).stem in words
        ]
        old = {path: then[path] for path in changed if path in then and then[path].is_blob}
        added = {path: File(b"") for path in changed if path not in then and is_code(path)}
        return added | self._repository.read_entries([old])[0]

    def changed_by(self, probe: FixTests, pin: str) -> str:
        """The commits that have changed its tests since the fix, or failing those their helpers."""
        since = read_history(self._repository, [pin], probe.commits)
        changes = read_changes(self._repository, since)
        fix = {*probe.commits, self._findings[probe.patch].via}
        for paths in (set(probe.modules), set(probe.laid)):
            if found := [c for c in since if c.oid not in fix and paths & changes[c.oid].keys()]:
                touching = [c for c in found if self._removes_written(probe, changes[c.oid])]
                named = (touching or found)[-_COMMITS_NAMED:]
                return ", ".join(f"{short(commit.oid)} ({commit.subject})" for commit in named)
        return "a commit that could not be found"

    def _removes_written(self, probe: FixTests, changes: Mapping[str, Change]) -> bool:
        sides = [
            {p: e for p in probe.modules if p in changes and (e := changes[p][n])} for n in (0, 1)
        ]
        before, after = (
            {line for file in tree.values() for line in _lines(file.data)}
            for tree in self._repository.read_entries(sides)
        )
        return bool(probe.written & (before - after))

    def _probe(self, spec: BuildSpec, patch: Patch, laid: Tree) -> FixTests:
        config = self._gate.settings.tests
        assert config is not None
        sources = sorted(path for path in patch.paths if not is_test_file(path, self._paths))
        return FixTests(
            patch.name,
            config,
            launch_of_tests(self._gate, spec),
            self._findings[patch.name].commits,
            runnable(self._changes[patch.name]),
            laid,
            sources,
            _new_names(patch, sources, spec.stock),
            frozenset(self._written(patch.name)),
        )

    def _as_written(self, name: str, path: str) -> File:
        last = self._changes[name][path][-1].new
        assert last is not None
        return File(self._blobs[last.oid], last.mode)

    def _merged(self, name: str, path: str, file: File | None) -> File | None:
        """None if the pin lacks the file, or the changes conflict with it."""
        for old, new in self._changes[name][path]:
            if not (file and old and new):
                return None
            texts = file.data, self._blobs[old.oid], self._blobs[new.oid]
            data = merge_cleanly(*texts)
            if data is None and path in set_aside_in(self._gate.ledger, name):
                with suppress(Doubt):  # a name that the pin lacks shows when the test runs
                    data, _ = merge_closely(path, texts, lambda *_: set())
            file = None if data is None else File(data, new.mode)
        return file

    def _written(self, name: str) -> Iterator[str]:
        """The lines that the fix added, and the first lines of the cases in which they stand."""
        for path in runnable(self._changes[name]):
            first = self._changes[name][path][0].old
            old = _lines(self._blobs[first.oid]) if first else []
            new = _lines(self._as_written(name, path).data)
            for kind, _, _, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
                if kind != "equal":
                    yield from filter(str.strip, new[start:end])
                    yield from _case_around(new, start, end)


def launch_of_tests(gate: GateConfig, spec: BuildSpec) -> Launch:
    config = gate.settings.tests
    usual = launch_of(settings_for(gate, spec), None, spec.tag)
    assert config is not None
    return msgspec.structs.replace(
        usual,
        command=[with_tag(word, spec.tag) for word in config.command],
        env=usual.env | {name: with_tag(text, spec.tag) for name, text in config.env.items()},
        ready=Ready(),
        log=LogRules(),
    )


def _case_around(lines: Sequence[str], start: int, end: int) -> list[str]:
    """A change inside a decorator, such as one more parameter, belongs to the case below it. One
    in a table at the top of the file may belong to any."""
    if any(map(_OPENS_A_CASE.match, lines[start:end])):
        return []
    outermost = (line for line in reversed(lines[: start + 1]) if re.match(r"[\w@]", line))
    if _ASSIGNMENT.match(next(outermost, "")):
        return list(filter(_OPENS_A_CASE.match, lines))
    above = (
        line for line in reversed(lines[:start]) if _OPENS_A_CASE.match(line) or line[:1] == "@"
    )
    if (nearest := next(above, "")).startswith("@"):
        nearest = next(filter(_OPENS_A_CASE.match, lines[end:]), "")
    return [nearest]


def _new_names(patch: Patch, sources: Sequence[str], stock: Tree) -> frozenset[str]:
    edits, names = patch.edits(), set()
    for path in sources:
        added = b"".join(edits[path][0]) if path in edits else b""
        had = _IDENTIFIER.findall(stock[path].data) if path in stock else []
        names |= {word.decode() for word in set(_IDENTIFIER.findall(added)).difference(had)}
        names |= set() if path in stock else {*PurePosixPath(path).with_suffix("").parts[-2:]}
    return frozenset(names)


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="replace").splitlines()
