"""`before` and `after`: the user's commands around each launch, on whichever runtime.

They run on this machine, in the overlay's folder. What they reset lies outside the arm, so launches
take turns, and one that could not be prepared or cleared away says nothing about its build.
"""

import shlex
import subprocess
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from fork.errors import BadInput, Undetermined
from fork.gate.config.launch import Launch, fill, launch_of
from fork.gate.plan.arms import Arm
from fork.gate.run.cleanup import GateRun, is_dead
from fork.gate.run.logs import ArmLog, last_lines
from fork.gate.runtimes.protocol import Built, Unprepared
from fork.overlay.config.model import Gate
from fork.overlay.transaction import work_folder

# In `env` these may name a container's folders.
_OF_THIS_MACHINE = ("PATH", "HOME")


class HookedLaunch(msgspec.Struct, frozen=True):
    """Which launch the hooks are for: all that a later gate needs to run its `after`."""

    profile: str | None
    tag: str
    tree: str

    @classmethod
    def of(cls, arm: Arm, built: Built, profile: str | None) -> "HookedLaunch":
        return cls(profile, arm.spec.tag, str(built.tree or "."))


@contextmanager
def around(run: GateRun, log: ArmLog, launch: Launch, occasion: HookedLaunch) -> Iterator[None]:
    """Runs `before`, the body, then `after`. What `before` starts lives until the end."""
    if not launch.has_hooks:
        yield
        return
    with run.turn, ExitStack() as started:
        if run.left_dirty:
            hint = "make `after` succeed, and clear up by hand what it left"
            raise Unprepared(f"not started, since an earlier {run.left_dirty}", hint=hint)
        hooks = _Hooks(run, log, launch, occasion, started)
        with run.starting():
            hooks.owe()
            run.last_steps.append(hooks.after)
        is_prepared = False
        try:
            hooks.before()
            is_prepared = True
            yield
        finally:
            hooks.after()
        if hooks.failure and is_prepared:
            if hooks.concerns_others:
                run.left_dirty = hooks.failure.message
            raise hooks.failure


def catch_up(run: GateRun, gate: Gate) -> None:
    """Runs the `after` that a killed gate still owed, as fork.yaml has it now."""
    for note in sorted(_notes(run).glob("*")):
        if not is_dead(note.stem):
            continue
        # A kill may have cut the note short, and its profile or a variable may be gone by now.
        with suppress(msgspec.DecodeError, KeyError, BadInput), ExitStack() as started:
            occasion = msgspec.json.decode(note.read_bytes(), type=HookedLaunch)
            launch = launch_of(gate, occasion.profile, occasion.tag)
            _Hooks(run, run.open_log("after-a-kill"), launch, occasion, started).after()
        note.unlink(missing_ok=True)


def _notes(run: GateRun) -> Path:
    return work_folder(run.root) / "after"


class _Hooks:
    def __init__(
        self, run: GateRun, log: ArmLog, launch: Launch, occasion: HookedLaunch, started: ExitStack
    ) -> None:
        self._run, self._log, self._launch = run, log, launch
        self._occasion, self._started = occasion, started
        self._note = _notes(run) / f"{run.id}.{uuid.uuid4().hex[:8]}"
        self._once, self._is_done = threading.Lock(), False
        self.failure: Unprepared | None = None  # of `after`
        self.concerns_others = False

    def owe(self) -> None:
        self._note.parent.mkdir(exist_ok=True)
        self._note.write_bytes(msgspec.json.encode(self._occasion))

    def before(self) -> None:
        for command in self._launch.before:
            self._execute("before", command)

    def after(self) -> None:
        """Runs `after` once, whether the launch's thread or the run's clean-up calls first."""
        with self._once:
            for command in () if self._is_done else self._launch.after:
                try:
                    self._execute("after", command)
                except Unprepared as error:
                    self.failure = self.failure or error
                    self.concerns_others |= not self._is_only_advisory(command)
            self._is_done = True
            self._note.unlink(missing_ok=True)

    def _is_only_advisory(self, command: list[str]) -> bool:
        gate, profile = self._run.settings, self._occasion.profile
        is_advisory = profile in gate.profiles and gate.profiles[profile].advisory
        return is_advisory and command not in launch_of(gate, None, self._occasion.tag).after

    def _execute(self, key: str, command: Sequence[str]) -> None:
        run, seconds = self._run, self._launch.ready.timeout
        places = {"overlay": run.root, "tree": self._occasion.tree}
        env = {"PYTHONDONTWRITEBYTECODE": "1"} | {
            name: fill(value, places)
            for name, value in self._launch.env.items()
            if name not in _OF_THIS_MACHINE and "{port}" not in value
        }
        words, hint = [fill(word, places) for word in command], f"run `{key}` by hand to see why"
        with run.progress(f"running `{key}`"), self._log.section(key, is_aside=True) as output:
            try:
                child = run.child(words, run.root, env, output, is_last_step=key == "after")
                if not (status := self._started.enter_context(child).process.wait(seconds)):
                    return
                ending = f"exited with status {status}"
            except subprocess.TimeoutExpired:
                self._started.close()
                ending = f"did not end within {seconds:g} s"
                hint = "make it end, or raise `ready.timeout`"
            except Undetermined as error:
                ending, hint = f"failed ({error.message})", error.hint
            said = last_lines(output, run.redact)
        raise Unprepared(f"`{key}` {ending}: {shlex.join(command)}", hint=hint, details=said)
