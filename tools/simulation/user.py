"""The fork's maintainer: the routine of adding, bumping, gating and retiring, by the manual."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from .bugs import PLAIN, Bug
from .installation import Installation, Result
from .oracle import CONFLICT, Oracle
from .overlay import RETIRING, Overlay, Patch, Setup
from .probes import KINDS, Probe
from .source import Source
from .upstream import Upstream

LANDED = {"ancestor", "cherry-picked", "relanded"}
# Two would meet a bug of every other boot. With more, the gate can also state fair odds.
BOOTS = 6


@dataclass
class User:
    fork: Installation
    upstream: Upstream
    overlay: Overlay
    oracle: Oracle
    env: dict[str, str]
    random: Random
    tell: Callable[[str], None]

    def run(self, *arguments: str) -> Result:
        result = self.fork.run(arguments, self.overlay.folder, self.env | self.overlay.variables)
        self.tell(f"$ fork {' '.join(arguments)}  -> exit {result.code}")
        for line in _gist(result.json):
            self.tell(f"    {line}")
        self.oracle.judge(result)
        return result

    def git(self, folder: Path, *arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.run(
            command, cwd=folder, env=self.env, check=True, capture_output=True, text=True
        ).stdout.strip()

    def backport(self, bug: Bug) -> None:
        fix = self.upstream.fixes[bug.name]
        patch = Patch(f"{len(self.overlay.patches) + 1:04}-{bug.name}.patch", bug, fix)
        ref = self.random.choice([fix.id, f"pr:{fix.pull}"])
        result = self.run("add", ref, "--name", patch.name, "--reason", "it fails", "--json")
        self._resolve(result, self.overlay.pin, [*self.overlay.patches, patch])
        if self.overlay.file_of(patch).exists():
            self.overlay.patches.append(patch)

    def guard(self, patch: Patch) -> Probe:
        """Writes a probe that sees the patch's bug."""
        bug = patch.bug
        keys: dict[str, Any] = {"guards": patch.name}
        if self.random.random() < 0.5 and bug.signature:
            keys["signature"] = bug.signature
        has_server = self.overlay.setup.server
        if bug.per_boot and has_server and self.random.random() < 0.5 and self.fork.knows("boots"):
            keys |= {"boots": BOOTS, "repeat": BOOTS}
        weights = [kind.weight * (kind.needs_server == has_server) for kind in KINDS.values()]
        kind = self.random.choices(list(KINDS), weights)[0]
        name = f"{bug.name}-{len(self.overlay.guards_of(patch)) + 1}"
        probe = Probe(name, kind, f"/{bug.name}/{bug.trigger}", bug.answer, keys)
        self.overlay.probes.append(probe)
        self.tell(f"user writes the probe {name}: {kind}, {probe.path}, {keys}")
        return probe

    def keep_some_traffic(self, patch: Patch) -> None:
        """A server's candidate must be sent something. For a library, tests will do."""
        setup = self.overlay.setup
        if not self.overlay.probes and (setup.server or not setup.tests):
            kind = "http" if setup.server else "call"
            self.overlay.probes.append(Probe("smoke", kind, f"/{patch.bug.name}/{PLAIN}", PLAIN))

    def bump(self, tag: str, *, look_first: bool, gate: bool) -> None:
        self._follow_flag(tag)
        options = ["--gate"] if gate else []
        for patch in self.overlay.patches:
            patch.proposed_by_user = False
        for patch in self._reviews(tag) if look_first else []:
            patch.proposed_by_user = True
            options += ["--propose", patch.name]
        result = self.run("bump", tag, *options, "--json")
        self._resolve(result, tag, self.overlay.patches)
        self._tidy_waivers()
        if self.overlay.pin == tag and self.oracle.regressed():
            self.run("ledger", "--json")

    def gate(self) -> None:
        self.run("gate", "--json")

    def retire(self) -> None:
        if self.overlay.listed(RETIRING):
            before = self.oracle.retirements
            self.run("retire", "--json")
            if self.oracle.retirements > before and self.overlay.setup != Setup():
                self.run("ledger", "--json")
            self._tidy_waivers()

    def _reviews(self, tag: str) -> list[Patch]:
        """The landed patches that need a decision. Nobody knowingly gives up their own line."""
        unsettled = {
            row["name"]
            for row in self.run("status", tag, "--json").json.get("patches", [])
            if row["history"] in LANDED and row["action"] in ("review", "conflict")
        }
        return [p for p in self.overlay.patches if p.name in unsettled and not p.own_line]

    def _resolve(self, result: Result, tag: str, patches: list[Patch]) -> None:
        """Settles each conflict correctly, or gives up if that takes an edit to another file."""
        command = result.arguments[0]
        for _ in patches:
            if result.code != CONFLICT:
                return
            conflict = result.json["conflict"]
            patch = next(patch for patch in patches if patch.name == conflict["patch"])
            theirs = self.upstream.releases[tag]
            settled, suite = patched(theirs, patch), theirs.modules[patch.bug.name].suite
            if suite.path(patch.bug) in conflict["files"]:
                settled = settled.with_suite(patch.bug.name, case=suite.brought)
            had, wanted = theirs.files(), settled.files()
            changed = {path for path, text in wanted.items() if had.get(path) != text}
            if not changed or changed != set(conflict["files"]):
                break
            for path in changed:
                (self.overlay.folder / conflict["folder"] / path).write_text(wanted[path])
            result = self.run(command, "--continue", "--json")
        if result.code == CONFLICT:
            self.run(command, "--abort", "--json")

    def _follow_flag(self, tag: str) -> None:
        launch, releases = self.overlay.launch, self.upstream.releases
        if releases[tag].flag != launch.flag:
            launch.flag = releases[tag].flag
            if self.fork.knows("until"):
                earlier = list(releases)[: list(releases).index(tag)]
                launch.earlier_flags = {old: releases[old].flag for old in earlier}
            self.tell(f"user launches with {launch.flag}; until: {launch.earlier_flags}")
            self.overlay.save()

    def _tidy_waivers(self) -> None:
        for patch in self.overlay.patches:
            if patch.retired and patch.name in self.overlay.waivers:
                del self.overlay.waivers[patch.name]
                self.overlay.save()


def patched(source: Source, patch: Patch) -> Source:
    """The source as the user wants it."""
    return source.with_module(patch.bug.name, fixed=True, own_line=patch.own_line)


def _gist(printed: dict[str, Any]) -> list[str]:
    """What a command said of each patch, for the story."""
    lines = [f"error: {printed['error']['message']}"] if printed.get("error") else []
    for row in printed.get("patches", []):
        fields = ("name", "history", "content", "action", "verdict", "reason")
        lines.append("  ".join(str(row[field]) for field in fields if row.get(field)))
    for step in ("gate", "retire"):
        if isinstance(printed.get(step), dict):
            lines += [f"{step}: {line}" for line in _gist(printed[step])]
    return lines
