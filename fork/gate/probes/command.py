"""The `command` probe: the user's own tool, which passes by exiting 0 after real traffic."""

import re
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from fork.errors import BadInput
from fork.gate.launch import fill
from fork.gate.probes.files import NamedFiles
from fork.gate.probes.protocol import Fault, ProbeStep, StepResult, Target
from fork.overlay.config.probes import Probe

if TYPE_CHECKING:
    from fork.gate.probes.command_run import CommandResult, Invocation

# A file may be named inside a word: `--data=@body.json`, `test.py::case`, `sh -c "./a.sh {url}"`.
_WITHIN_A_WORD = re.compile(r"""[^\s=@:;|&<()'"]+""")
_REDIRECTED_OUTPUT = re.compile(r">\s*\S+")


class CommandSender:
    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.command is not None
        self._probe, self._words, self._overlay = probe, probe.command, files.root
        self.paths: list[str] = []
        for word in self._words:
            files.note_folder(word.replace("{overlay}", str(files.root)))
            for name in (word, *_WITHIN_A_WORD.findall(_REDIRECTED_OUTPUT.sub("", word))):
                files.note(name.replace("{overlay}", str(files.root)))
        files.forget_ignored()

    def steps(self, target: Target) -> list[ProbeStep]:
        from fork.gate.probes.command_run import Invocation

        if target.tree is None and any("{tree}" in word for word in self._words):
            raise BadInput(
                f"probe {self._probe.name} uses {{tree}}, which only the process runtime has",
                hint="keep the files that it needs in the overlay, and use {overlay}",
            )
        invocation = Invocation(
            partial(self._fill, target), self._overlay, target, self._probe.timeout
        )
        return [partial(self._step, invocation)]

    def _fill(self, target: Target, port: int) -> list[str]:
        url = f"http://127.0.0.1:{port}"
        values = {"url": url, "port": port, "tree": target.tree, "overlay": self._overlay}
        return [fill(word, values) for word in self._words]

    def _step(self, invocation: "Invocation", cancelled: Event) -> StepResult:
        run = invocation.run(cancelled)
        fault = _fault(run, guards=bool(self._probe.guarded))
        if fault and fault.completed:
            fault = fault._replace(completed=invocation.target.is_alive())
        counts, faults = run.counts, [fault] if fault else []
        only_5xx = not fault and counts.heard.server_errors > 0 and not counts.heard.other_replies
        return StepResult(counts.requests, counts.answered, faults, counts.to_ready_path, only_5xx)


def _fault(run: "CommandResult", *, guards: bool) -> Fault | None:
    counts, said = run.counts, run.output.strip()
    ending = run.unfinished or f"exited with {run.code}"
    reached = bool(counts.requests or counts.broken)
    completed = False
    if not reached:
        ending += "" if "could not start" in ending else " without sending anything to {url}"
    elif run.code == 0 and not counts.answered:
        ending += ", but the server answered nothing"
    elif guards and 0 < counts.requests == counts.to_ready_path:
        ending += ", but asked only for ready.path, which guards nothing"
        reached = False
    elif run.code == 0:
        error = counts.heard.stream_error
        parts = ("the command exited with 0, but", *error)
        return Fault(parts, not counts.broken, run.output) if error else None
    else:
        all_answered = counts.answered == counts.requests and not counts.broken
        # From 126 up, a shell reports a program that could not run or was killed.
        completed = all_answered and 0 < (run.code or 0) < 126
    parts = (f"the command {ending}{':' if said else ''}", said, *counts.heard.stream_error)
    return Fault(parts, completed, run.output, ending.startswith("timed out"), reached)
