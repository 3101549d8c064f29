"""The `replay` probe: recorded requests, sent to the arm, must get the recorded replies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fork.errors import BadInput, Undetermined
from fork.gate.config.named_files import NamedFiles
from fork.gate.http.client import Caller
from fork.gate.http.messages import Reply, overridden, require_status
from fork.gate.http.streams import read_events, require_no_error, stream_errors
from fork.gate.probes import expect
from fork.gate.probes.protocol import ProbeStep, Target, Wrong
from fork.gate.probes.replay.deltas import joined
from fork.gate.probes.replay.entry import Recorded
from fork.gate.probes.replay.recording import read_recording
from fork.overlay.config.probes import Probe

_PATHS_KEPT = 100  # enough to tell whether it asks for more than `ready.path`


@dataclass(frozen=True)
class _LazySteps:
    """The recording is read again for each round, so that memory does not grow with it."""

    size: int
    make: Callable[[], Iterator[ProbeStep]]

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[ProbeStep]:
        return self.make()


class ReplaySender:
    """A round is the whole recording, each request a step."""

    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.replay is not None
        self._replay, self._timeout = probe.replay, probe.timeout
        self._compares_bodies = self._replay.bodies or bool(self._replay.ignore)
        self._only_compares = probe.compares_statuses and not self._compares_bodies
        for path in self._replay.ignore:
            expect.query(path)
        self._file, self._size = files.find(self._replay.file), 0
        self._stamp = _stamp(self._file)
        self.paths: list[str] = []
        for line, recorded in self._recording():
            self._size += 1
            self._require_its_body(recorded, line)
            path = recorded.request.path.partition("?")[0]
            if len(self.paths) < _PATHS_KEPT and path not in self.paths:
                self.paths.append(path)
        if not self._size:
            to_host = f" to {self._replay.host}" if self._replay.host else ""
            raise BadInput(
                f"holds no answered HTTP request{to_host}",
                hint="record some traffic: a probe that sends nothing proves nothing",
                file=self._replay.file,
            )

    def steps(self, target: Target) -> _LazySteps:
        return _LazySteps(self._size, partial(self._steps, Caller(target, self._timeout)))

    def _steps(self, caller: Caller) -> Iterator[ProbeStep]:
        self._require_unchanged()
        for line, recorded in self._recording():
            request = recorded.request
            request = request._replace(headers=overridden(request.headers, self._replay.headers))
            # A recorded query may hold a key, so the label leaves it out.
            label = f"{self._replay.file}:{line}: {request.method} {request.path.split('?')[0]}:"
            yield partial(caller.ask, request, partial(self._check, caller.target, recorded), label)
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if _stamp(self._file) != self._stamp:
            problem = f"{self._replay.file} changed while the gate ran"
            raise Undetermined(problem, hint="leave it alone, and run the gate again")

    def _recording(self) -> Iterator[tuple[int, Recorded]]:
        host = (self._replay.host or "").lower()
        for line, recorded in read_recording(self._file, self._replay.file):
            if not host or recorded.host in ("", host) or recorded.host.startswith(f"{host}:"):
                yield line, recorded

    def _require_its_body(self, recorded: Recorded, line: int) -> None:
        if self._compares_bodies and recorded.body is None and _has_body(recorded):
            raise BadInput(
                "the reply's body was not recorded, so it cannot be compared",
                hint="record it with its content, or take `bodies` and `ignore` off the probe",
                file=self._replay.file,
                line=line,
            )

    def _check(self, target: Target, recorded: Recorded, reply: Reply) -> None:
        # A fresh server may lack the data or the session that production had.
        is_owed = recorded.status is not None and target.lacks_baseline
        require_status(reply, recorded.status, is_compared=self._only_compares and not is_owed)
        compares = self._compares_bodies and _has_body(recorded)
        # A recording may be that of the bug, so its error is wanted only where bodies must agree.
        wanted = (recorded.body or b"").decode(errors="replace") if compares else ""
        if not any(stream_errors(wanted, reply.header("content-type"))):
            require_no_error(reply)
        if not compares or recorded.body == reply.body:
            return
        is_stream = "text/event-stream" in (reply.header("content-type") or "")
        expected, actual = (
            _comparable(body or b"", is_stream, self._replay.ignore)
            for body in (recorded.body, reply.body)
        )
        if words := expect.difference(expected, actual):
            raise Wrong("the body differs from the recorded one:", *words)


def _stamp(path: Path) -> tuple[int, int] | None:
    facts = path.stat() if path.is_file() else None
    return facts and (facts.st_size, facts.st_mtime_ns)


def _has_body(recorded: Recorded) -> bool:
    """Browsers keep no body for a redirect, and for a 304 they keep the cached one."""
    status = recorded.status or 200
    return recorded.request.method != "HEAD" and status not in (204, 205) and status // 100 != 3


def _comparable(body: bytes, is_stream: bool, ignored: list[str]) -> Any:
    text = body.decode(errors="backslashreplace")
    if is_stream and (events := list(read_events(text))):
        return joined([{"event": one.name, "data": _without(one.data, ignored)} for one in events])
    return _without(text, ignored)


def _without(text: str, ignored: list[str]) -> Any:
    """The text's JSON without the ignored values, or the text itself if it is not JSON."""
    try:
        document = expect.parse(text, "it")
    except Wrong:
        return text
    return expect.without(document, ignored)
