"""The way in to the probes: check one before anything is built, then send it to each arm."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fork.errors import BadInput
from fork.gate.compare.capture import capture
from fork.gate.config.named_files import NamedFiles, Unpublished
from fork.gate.config.secrets import Redactor
from fork.gate.probes.expect import query
from fork.gate.probes.protocol import Sender, StepResult, Tally, Target
from fork.gate.probes.rounds import RoundRunner, Scorer
from fork.overlay.config.probes import Probe

# Each is loaded when it is used. It is made with the Probe and a NamedFiles, and fits `Sender`.
_SENDERS = {
    "http": "fork.gate.probes.http:HttpSender",
    "chat": "fork.gate.probes.chat.probe:ChatSender",
    "replay": "fork.gate.probes.replay.probe:ReplaySender",
    "command": "fork.gate.probes.command.probe:CommandSender",
}


@dataclass(frozen=True)
class Prepared:
    """A probe whose files are read and checked, ready to be sent to any arm."""

    probe: Probe
    files: dict[str, str]  # each overlay file that the probe names, and the sha256 of its bytes
    paths: list[str]  # the request paths, without queries; empty where they are not known
    sender: Sender

    def send(self, target: Target, rounds: int) -> Tally:
        steps = self.sender.steps(target)
        own = Redactor(self.probe)
        scorer = Scorer(len(steps), self.probe.signature, lambda text: own(target.redact(text)))

        def run(observe: Callable[[int, int, StepResult], None] | None) -> Tally:
            runner = RoundRunner(steps, rounds, scorer, target.is_alive, observe)
            return runner.run(self.probe.concurrency)

        if self.probe.compare and target.replies is not None:
            return capture(self.probe, target, target.replies, run)
        return run(None)


def prepare(probe: Probe, overlay_root: Path, unpublished: Unpublished | None = None) -> Prepared:
    """Checks a probe without needing its secrets. A BadInput with no file is about fork.yaml."""
    files = NamedFiles(overlay_root, unpublished)
    try:
        sender = pkgutil.resolve_name(_SENDERS[probe.kind])(probe, files)
        for path in probe.compare.ignore if probe.compare else ():
            query(path)
    except BadInput as error:
        if error.file is not None:
            raise
        raise BadInput(f"probe {probe.name}: {error.message}", hint=error.hint) from None
    paths = dict.fromkeys(path.partition("?")[0] for path in sender.paths)
    return Prepared(probe, files.digests, list(paths), sender)
