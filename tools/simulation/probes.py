"""The probes that a user writes. To add a kind, write a function and give it a row in KINDS."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .installation import PROGRAMS
from .source import PYTHON

CLIENT = (PROGRAMS / "client.py").read_text()
CALLER = (PROGRAMS / "caller.py").read_text()


@dataclass
class Probe:
    """A request and its right answer. The kind decides where the two are written down."""

    name: str
    kind: str
    path: str
    answer: str
    keys: dict[str, Any] = field(default_factory=dict)  # guards, signature, repeat and the like


@dataclass(frozen=True)
class Written:
    """A probe's part of fork.yaml, of the overlay's other files, and of the user's environment."""

    keys: dict[str, Any]
    files: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)


def http(probe: Probe) -> Written:
    return Written({"http": {"path": probe.path, "expect": {"body": probe.answer}}})


def http_with_variables(probe: Probe) -> Written:
    prefix = probe.name.upper().replace("-", "_")
    return Written(
        {"http": {"path": f"/${{{prefix}_PATH}}", "expect": {"body": f"${{{prefix}_ANSWER}}"}}},
        variables={f"{prefix}_PATH": probe.path[1:], f"{prefix}_ANSWER": probe.answer},
    )


def replay(probe: Probe) -> Written:
    file = f"{probe.name}.jsonl"
    entry = {"path": probe.path, "response": {"status": 200, "body": probe.answer}}
    return Written({"replay": {"file": file, "bodies": True}}, {file: json.dumps(entry) + "\n"})


def command_with_helper(probe: Probe) -> Written:
    return Written(
        {"command": [*PYTHON, "client.py", "{port}", probe.name]},
        {"client.py": CLIENT, f"cases/{probe.name}.txt": f"{probe.path} {probe.answer}\n"},
    )


def call(probe: Probe) -> Written:
    command = [*PYTHON, "caller.py", probe.path, probe.answer]
    return Written({"command": command}, {"caller.py": CALLER})


def call_from_a_file(probe: Probe) -> Written:
    file = f"cases/{probe.name}.txt"
    return Written(
        {"command": [*PYTHON, "caller.py", file]},
        {"caller.py": CALLER, file: f"{probe.path} {probe.answer}\n"},
    )


@dataclass(frozen=True)
class Kind:
    write: Callable[[Probe], Written]
    weight: int
    needs_server: bool = True


KINDS = {
    "http": Kind(http, 3),
    "http with variables": Kind(http_with_variables, 3),
    "replay": Kind(replay, 1),
    "command with a helper file": Kind(command_with_helper, 3),
    "call": Kind(call, 1, needs_server=False),
    "call from a file": Kind(call_from_a_file, 1, needs_server=False),
}
