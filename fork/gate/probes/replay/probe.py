"""The `replay` probe: recorded requests, sent to the arm, must get the recorded replies."""

from functools import partial
from typing import Any

from fork.errors import BadInput
from fork.gate.config.named_files import NamedFiles
from fork.gate.http.client import Caller
from fork.gate.http.messages import Reply, overridden, require_status
from fork.gate.http.streams import read_events, require_no_error, stream_errors
from fork.gate.probes import expect
from fork.gate.probes.protocol import ProbeStep, Target, Wrong
from fork.gate.probes.replay.deltas import joined
from fork.gate.probes.replay.entry import Recorded
from fork.gate.probes.replay.recording import read_recording
from fork.limits import MIB
from fork.overlay.config.probes import Probe

_FILE_BYTES = 256 * MIB  # a recording is parsed whole, in memory


class ReplaySender:
    """A round is the whole recording, each request a step."""

    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.replay is not None
        self._replay, self._timeout = probe.replay, probe.timeout
        self._compares_bodies = self._replay.bodies or bool(self._replay.ignore)
        for path in self._replay.ignore:
            expect.query(path)
        recording = read_recording(files.read(self._replay.file, _FILE_BYTES), self._replay.file)
        self._recording = [(line, one) for line, one in recording if self._is_to_host(one)]
        self._require_something_to_compare()
        self.paths = [recorded.request.path for _, recorded in self._recording]

    def steps(self, target: Target) -> list[ProbeStep]:
        ask = Caller(target, self._timeout).ask
        steps: list[ProbeStep] = []
        for line, recorded in self._recording:
            request = recorded.request
            request = request._replace(headers=overridden(request.headers, self._replay.headers))
            # A recorded query may hold a key, so the label leaves it out.
            label = f"{self._replay.file}:{line}: {request.method} {request.path.split('?')[0]}:"
            steps.append(partial(ask, request, partial(self._check, recorded), label))
        return steps

    def _is_to_host(self, recorded: Recorded) -> bool:
        host = (self._replay.host or "").lower()
        return not host or recorded.host in ("", host) or recorded.host.startswith(f"{host}:")

    def _require_something_to_compare(self) -> None:
        if not self._recording:
            to_host = f" to {self._replay.host}" if self._replay.host else ""
            raise BadInput(
                f"holds no answered HTTP request{to_host}",
                hint="record some traffic: a probe that sends nothing proves nothing",
                file=self._replay.file,
            )
        for line, recorded in self._recording if self._compares_bodies else ():
            if recorded.body is None and _has_body(recorded):
                raise BadInput(
                    "the reply's body was not recorded, so it cannot be compared",
                    hint="record it with its content, or take `bodies` and `ignore` off the probe",
                    file=self._replay.file,
                    line=line,
                )

    def _check(self, recorded: Recorded, reply: Reply) -> None:
        require_status(reply, recorded.status)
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
    places = {node.location for path in ignored for node in expect.find(path, document)}
    for *way, last in sorted(places, key=len, reverse=True):
        holder = document
        for key in way:
            holder = holder[key]
        if isinstance(holder, dict):
            del holder[last]
        else:
            holder[last] = None
    return document
