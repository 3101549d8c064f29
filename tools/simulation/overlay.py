"""The user's overlay: its files as a user reads and writes them, and what they meant by them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .bugs import PRODUCTION_DRAFT, Bug
from .installation import PROGRAMS
from .probes import KINDS, Probe
from .source import PYTHON, write_files
from .upstream import Commit

RETIRING = "# retiring: "


@dataclass
class Patch:
    """A backport, and what the user has done to it."""

    name: str
    bug: Bug
    mapped_to: Commit | None  # None: a ref that upstream lacks
    own_line: bool = False
    proposed_by_user: bool = False  # with `--propose`, or by editing the series
    retired: bool = False


@dataclass
class Launch:
    flag: str
    earlier_flags: dict[str, str] = field(default_factory=dict)  # by tag, for `until`
    draft: str = PRODUCTION_DRAFT
    draft_from: str = "gate"  # or "variable", or "profile"


@dataclass
class Setup:
    """The gate's `tests`, `server` and `leave_out`."""

    tests: bool = False
    server: bool = True
    leave_out: str = "all"


class Overlay:
    def __init__(self, folder: Path, upstream: Path, launch: Launch, setup: Setup) -> None:
        self.folder = folder
        self.setup = setup
        self.launch = launch
        self.patches: list[Patch] = []
        self.probes: list[Probe] = []
        self.waivers: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self.settings: dict[str, Any] = {}  # `gate` as it was last saved, less the waivers
        config = f"version: 1\nupstream:\n  url: {json.dumps(str(upstream))}\n  tag: v1\n"
        write_files(folder, {"fork.yaml": config, "series": "", "upstream.map": ""})
        (folder / "patches").mkdir()

    @property
    def pin(self) -> str:
        return (self.folder / "fork.yaml").read_text().partition("\n  tag: ")[2].split()[0]

    @property
    def series(self) -> list[str]:
        return (self.folder / "series").read_text().splitlines()

    @series.setter
    def series(self, lines: list[str]) -> None:
        (self.folder / "series").write_text("".join(f"{line}\n" for line in lines))

    def listed(self, prefix: str = "") -> list[Patch]:
        """The patches whose line in the series starts so, in order. By default, the carried."""
        by_line = {prefix + patch.name: patch for patch in self.patches}
        return [by_line[line] for line in self.series if line in by_line]

    def relist(self, patch: Patch, prefix: str) -> None:
        lines = self.series
        self.series = [prefix + patch.name if line.endswith(patch.name) else line for line in lines]

    def file_of(self, patch: Patch) -> Path:
        return self.folder / "patches" / patch.name

    def guards_of(self, patch: Patch) -> list[Probe]:
        return [probe for probe in self.probes if probe.keys.get("guards") == patch.name]

    def save(self) -> None:
        """Writes the gate's settings, and leaves the rest of fork.yaml as forkgate keeps it."""
        self.variables = {"DRAFT": self.launch.draft}
        probes = [self._write(probe) for probe in self.probes]
        self.settings = self._launch_keys() | self._setup_keys() | {"probes": probes}
        gate = self.settings | ({"waivers": self.waivers} if self.waivers else {})
        config = self.folder / "fork.yaml"
        lines = [f"  {key}: {json.dumps(value)}\n" for key, value in gate.items()]
        config.write_text(config.read_text().partition("gate:\n")[0] + "gate:\n" + "".join(lines))

    def _write(self, probe: Probe) -> dict[str, Any]:
        written = KINDS[probe.kind].write(probe)
        write_files(self.folder, written.files)
        self.variables |= written.variables
        profile = {"profile": "drafting"} if self.launch.draft_from == "profile" else {}
        return {"name": probe.name, **probe.keys, **profile, **written.keys}

    def _setup_keys(self) -> dict[str, Any]:
        """Defaults are left out, so that a release without these keys can read the file."""
        keys: dict[str, Any] = {} if self.setup.server else {"server": False}
        if self.setup.leave_out != "all":
            keys["leave_out"] = self.setup.leave_out
        if self.setup.tests:
            command = [*PYTHON, str(PROGRAMS / "run_tests.py"), "{junit}", "{tests}"]
            env = {"DRAFT": self.launch.draft} if self.launch.draft_from == "profile" else {}
            keys["tests"] = {"command": command, "env": env}
        return keys

    def _launch_keys(self) -> dict[str, Any]:
        launch = self.launch
        draft = {"gate": launch.draft, "variable": "${DRAFT}", "profile": "0"}[launch.draft_from]
        keys: dict[str, Any] = {
            "runtime": "process",
            "env": {"DRAFT": draft, "BOOT_COUNTER": str(self.folder.parent / "boots")},
        }
        if launch.draft_from == "profile":
            keys["profiles"] = {"drafting": {"env": {"DRAFT": launch.draft}}}
        if not self.setup.server:
            return keys
        keys |= {"command": _command(launch.flag), "ready": {"path": "/health"}}
        if earlier := launch.earlier_flags:
            keys["until"] = {tag: {"command": _command(flag)} for tag, flag in earlier.items()}
        return keys


def _command(flag: str) -> list[str]:
    return [*PYTHON, "server.py", "{port}", flag]
