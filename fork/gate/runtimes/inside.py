"""The runtime of `fork gate --inside`: an arm is this box with some files changed, and its server
a process that is started as the image would start it."""

import filecmp
import grp
import os
import pwd
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from fork.errors import BadInput, Undetermined, writing
from fork.gate.config.arguments import SHELL_HINT, with_arguments
from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import Launch, fill
from fork.gate.http.endpoint import LOOPBACK
from fork.gate.images.release_files import installed_at
from fork.gate.inside.box import FILES_SHOWN, Box, changes_to
from fork.gate.inside.proof import BoxCheck
from fork.gate.inside.record import RecordedTrees
from fork.gate.inside.search_paths import USUAL_PATH
from fork.gate.inside.swaps import Swaps
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.run import processes
from fork.gate.run.cleanup import Child, GateRun, SystemUser
from fork.gate.runtimes import container_tree
from fork.gate.runtimes.own_files import copy_overlay, with_own_volumes
from fork.gate.runtimes.process import PYTHON_SETTINGS, ProcessServer, free_port
from fork.gate.runtimes.protocol import Built, Job, JobResult, Unread
from fork.ledger.receipts import digest
from fork.limits import REPLY_BYTES
from fork.overlay.config.model import Gate
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.overlay import Overlay
from fork.overlay.textfile import read_limited

# The box's own word on which hardware is ours. No other variable of ours reaches the server.
_OF_THE_BOX = re.compile(r"\w+_VISIBLE_DEVICES|HOSTNAME")
_TIME_WAIT_SECONDS = 65  # Linux keeps a closed connection's port for 60


class InsideRuntime:
    """Runs one arm at a time. `own` is what the box's image was built from."""

    def __init__(
        self, gate: GateConfig, run: GateRun, box: Box, own: BuildSpec, proof: BoxCheck
    ) -> None:
        self._gate, self._run, self._box, self._own, self._proof = gate, run, box, own, proof
        self._arms_files, self._jobs_files = Swaps(layer=0), Swaps(layer=1)
        self._account = _account_of(box.stamp.user) if os.geteuid() == 0 else None
        self._changed: list[str] = []  # upstream's files that differ from the image's on purpose

    @staticmethod
    def problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
        error = overlay.config_file.error
        if overlay.config.image is None or not RUNTIMES[gate.runtime].makes_images:
            hint = "set `runtime: docker` and `image`, and run `fork build --push`"
            yield error("--inside needs an image", "gate", "runtime", hint=hint)
        if gate.compose:
            hint = "start the other services with `before`, or gate where there is Docker"
            yield error("--inside has no engine for `compose`", "gate", "compose", hint=hint)

    def build(self, arm: Arm, folder: Path, output: IO[bytes]) -> Built:
        spec, image = arm.spec, self._box.image
        self.close()
        self._changed = []
        self._require_unchanged()
        changes = changes_to(spec, self._own)
        assert changes is not None
        with self._run.starting(), writing(next(iter(changes), folder)):
            self._arms_files.make(changes)
        self._changed = [*map(str, changes)]
        output.writelines(os.fsencode(f"changed {path}\n") for path in changes)
        output.flush()
        # An arm with other files must not pass for the image: its bugs would stick to that.
        artifact = digest(image.artifact, spec.source) if changes else image.artifact
        built = (each.content for each in self._box.build.images if each.source == spec.source)
        verified = [path for path in spec.paths if installed_at(path, spec.installed)]
        return Built(
            artifact,
            next(built, None) or artifact,
            verified=verified,
            unverified=[path for path in spec.paths if path not in verified],
            pin_doubt=image.pin_doubt if arm.patch is None else None,
            overlay=copy_overlay(self._gate, spec, folder),
        )

    @contextmanager
    def start(self, built: Built, launch: Launch, output: IO[bytes]) -> Iterator[ProcessServer]:
        stamp = self._box.stamp
        self._require_volumes(launch, built)
        port = free_port(None) if launch.takes_port else _when_free(launch.port or stamp.port)
        places = {"port": port, "tree": ".", "overlay": built.overlay or self._run.root}
        own = [fill(word, places) for word in launch.command] if launch.command else stamp.command
        args = [fill(word, places) for word in launch.args or ()]
        if (command := with_arguments([*stamp.entrypoint, *own], args)) is None:
            problem = f"the image starts a shell script, which would ignore {' '.join(args)}"
            raise Undetermined(problem, hint=SHELL_HINT)
        if not command:
            raise Undetermined("the image has no ENTRYPOINT or CMD", hint="set `gate.command`")
        env = {name: fill(value, places) for name, value in launch.env.items()}
        self._require_unchanged()
        with self._child(command, stamp.workdir, env, output) as child:
            yield ProcessServer(child, port)

    def run(self, arm: Arm, built: Built, job: Job, output: IO[bytes]) -> JobResult:
        self._require_volumes(job.launch, built)
        self._require_unchanged()
        trees, paths = RecordedTrees(self._box.record), self._box.record.test_paths
        with tempfile.TemporaryDirectory(prefix="forkgate-job-") as folder:
            top, report = container_tree.top_of(arm.spec, folder), Path(folder, "junit.xml")
            files = container_tree.files_for(arm.spec, job, trees, paths, folder)
            overlay = built.overlay or self._run.root
            places = {"port": 0, "tree": top, "overlay": overlay, "junit": report}
            status = None
            try:
                with self._run.starting(), writing(Path(top)):
                    Path(top).mkdir(exist_ok=True)
                    self._jobs_files.make(
                        {Path(p): f for p, f in files.items() if _lacks(p, f.data)}
                    )
                for each, _, _ in os.walk(folder):
                    Path(each).chmod(0o777)  # the image's user need not be root
                with (
                    self._child(job.words(places), top, job.env(places), output) as child,
                    suppress(subprocess.TimeoutExpired),
                ):
                    status = child.process.wait(job.timeout)
            finally:
                self._jobs_files.undo()
            return JobResult(status, read_limited(report, REPLY_BYTES, "the tests' report"))

    def unread(self, arm: Arm, built: Built) -> Unread:
        return Unread()

    def close(self) -> None:
        self._jobs_files.undo()
        self._arms_files.undo()

    def _child(
        self, command: Sequence[str], folder: str, env: Mapping[str, str], output: IO[bytes]
    ) -> AbstractContextManager[Child]:
        account = self._account
        usual = {"PATH": USUAL_PATH, "HOME": _home(account.uid if account else os.geteuid())}
        of_the_box = {name: v for name, v in os.environ.items() if _OF_THE_BOX.fullmatch(name)}
        whole = usual | self._box.stamp.env | of_the_box | PYTHON_SETTINGS | dict(env)
        if account:
            os.fchown(output.fileno(), account.uid, account.gid)  # it may open /dev/stdout
        return self._run.child(command, Path(folder), whole, output, os.environ, account=account)

    def _require_unchanged(self) -> None:
        """Refuses if the image's code has changed: under Docker each launch would start afresh."""
        if changed := [path for path in self._proof.changed_code() if path not in self._changed]:
            raise Undetermined(
                "a hook, a probe or an earlier launch changed the image's code",
                details=changed[:FILES_SHOWN],
                hint="start a new box; have `after` remove what a launch leaves, or, if it is "
                "the same for every arm, list it in `gate.may_differ`",
            )

    def _require_volumes(self, launch: Launch, built: Built) -> None:
        """Nothing can be mounted from here, so the box must have been started with them."""
        root = self._run.root
        for volume in with_own_volumes(launch, built.overlay).volumes:
            source, target, *mode = fill(volume, {"overlay": root}).split(":")
            if "/" not in source and not source.startswith((".", "~")):
                continue  # a named volume, which starts empty
            if not Path(target).exists():
                hint = "mount it when you start the box, or put the files there"
                raise Undetermined(f"the volume {target} is not in this box", hint=hint)
            own = Path(os.path.normpath(root / source))
            is_input = own.is_relative_to(root) and (own.is_file() or "ro" in "".join(mode))
            if is_input and (other := _first_difference(own, Path(target))):
                hint = "mount it when you start the box; an arm that changes it needs Docker"
                raise Undetermined(f"{other} is not as this arm's volume has it", hint=hint)


def _lacks(path: str, data: bytes) -> bool:
    return not Path(path).is_file() or Path(path).read_bytes() != data


def _first_difference(source: Path, target: Path) -> Path | None:
    files = [source] if source.is_file() else sorted(filter(Path.is_file, source.rglob("*")))
    for file in files:
        other = target / file.relative_to(source)
        if not other.is_file() or not filecmp.cmp(file, other):
            return other
    return None


def _when_free(port: int) -> int:
    """A server that does not set SO_REUSEADDR cannot have its port again at once."""
    deadline = time.monotonic() + _TIME_WAIT_SECONDS
    while time.monotonic() < deadline and not processes.listeners(port):
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            break
        time.sleep(0.2)
    return free_port(port)


def _account_of(user: str) -> SystemUser | None:
    """The account that a Dockerfile's USER names. Our groups stay: one may open a device."""
    name, _, group = user.partition(":")
    if name in ("", "0", "root") and not group:
        return None
    try:
        uid = int(name) if name.isdecimal() else pwd.getpwnam(name).pw_uid
        entry = next((each for each in pwd.getpwall() if each.pw_uid == uid), None)
        if group:
            gid = int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
            return SystemUser(uid, gid, [each for each in os.getgroups() if each])
    except KeyError:
        raise Undetermined(f"the box has no user {user}", hint="start a new box") from None
    listed = os.getgrouplist(entry.pw_name, entry.pw_gid) if entry else []
    return SystemUser(uid, entry.pw_gid if entry else 0, [*listed, *filter(None, os.getgroups())])


def _home(uid: int) -> str:
    return next((each.pw_dir for each in pwd.getpwall() if each.pw_uid == uid), "/")
