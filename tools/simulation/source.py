"""Upstream's source at one commit: what is true of it, and the files that follow from that."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent
from typing import Any, Self

from .bugs import PLAIN, Bug
from .installation import PROGRAMS
from .suite import Suite

# Without site-packages and the environment, Python starts in a third of the time.
PYTHON = [os.path.realpath(sys.executable), "-S", "-E", "-B"]
SERVER = (PROGRAMS / "server.py").read_text()
# The user's own line refuses this text. No upstream commit ever has that line.
FORBIDDEN = "forbidden"
OWN_LINE = f'if text == "{FORBIDDEN}":\n    return 403, "no"'


@dataclass(frozen=True)
class Module:
    """The code around one bug. The counters are how often upstream has edited that part."""

    bug: Bug
    path: str
    suite: Suite = field(default_factory=Suite)
    fixed: bool = False
    relapsed: bool = False
    own_line: bool = False
    split: bool = False  # `compute` has moved to a file of its own
    copy: str = ""  # a second `compute`, as it was when it was copied
    constants: int = 0
    context_edits: int = 0
    signature_edits: int = 0
    log_edits: int = 0

    @property
    def bug_path(self) -> str:
        return f"app/{self.bug.name}_compute.py" if self.split else self.path

    def compute(self) -> str:
        name = self.bug.name
        parameters = "".join(f", option{n}=None" for n in range(self.signature_edits))
        before = ["received", "decoded", "checked", "queued", "started", "ready"]
        after = ["computed", "formatted" + "!" * self.context_edits, "counted", "done"]
        body = [
            "trace = []",
            *(f'trace.append("{name} {step}")' for step in before),
            self.bug.fixed if self.fixed else self.bug.faulty,
            *(f'trace.append("{name} {step}")' for step in after),
            "return value",
        ]
        return _function(f"compute(text, state{parameters})", body)

    def files(self) -> dict[str, str]:
        name = self.bug.name
        constants = "".join(f"{name.upper()}_{n} = {n}\n" for n in range(self.constants))
        head = f'"""Serves /{name}."""\n\nimport os\n\n{constants}'
        answer = _function(
            "answer(text, state)",
            [
                f'state["last"] = "{name}{"!" * self.log_edits}"',
                OWN_LINE if self.own_line else "",
                f'if text == "{PLAIN}":\n    return 200, text',
                f'state["{name} calls"] = state.get("{name} calls", 0) + 1',
                self.bug.relapse if self.relapsed else "",
                "return 200, compute(text, state)",
            ],
        )
        if not self.split:
            return {self.path: head + self.compute() + answer + self.copy}
        head += f"from {_dotted(self.bug_path)} import compute\n"
        return {self.path: head + answer + self.copy, self.bug_path: "import os\n" + self.compute()}


@dataclass(frozen=True)
class Source:
    modules: Mapping[str, Module]  # by the name of the bug
    flag: str = "--serve"
    others: Mapping[str, str] = field(default_factory=dict)  # files that the server never loads

    def with_module(self, name: str, **changes: Any) -> Self:
        return replace(self, modules={**self.modules, name: replace(self.modules[name], **changes)})

    def with_suite(self, name: str, **changes: Any) -> Self:
        return self.with_module(name, suite=replace(self.modules[name].suite, **changes))

    def with_file(self, path: str, text: str) -> Self:
        return replace(self, others={**self.others, path: text})

    def files(self) -> dict[str, str]:
        paths = {name: _dotted(module.path) for name, module in self.modules.items()}
        routes = [
            *(f"import {path}" for path in paths.values()),
            f'\nFLAG = "{self.flag}"\nROUTES = {{',
            *(f'    "{name}": {path}.answer,' for name, path in paths.items()),
            "}\n",
        ]
        files = {"server.py": SERVER, "routes.py": "\n".join(routes), **self.others}
        for module in self.modules.values():
            files |= module.files() | module.suite.files(module.bug)
        return files


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def _function(signature: str, body: list[str]) -> str:
    return f"\n\ndef {signature}:\n" + indent("\n".join(filter(None, body)), "    ") + "\n"


def _dotted(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".")
