"""The `http` probe: one request and its expectations."""

from functools import partial

from msgspec import UNSET

from fork.gate.config.named_files import NamedFiles
from fork.gate.config.secrets import expand, expand_within
from fork.gate.http.client import Caller
from fork.gate.http.messages import HttpRequest, Reply, overridden, require_status
from fork.gate.http.streams import require_no_error, stream_errors
from fork.gate.probes.expect import (
    encode,
    parse,
    query,
    require_text,
    require_values,
    show,
    with_secrets,
)
from fork.gate.probes.protocol import ProbeStep, Target, Wrong
from fork.limits import REPLY_BYTES
from fork.overlay.config.probes import HttpExpect, Probe


class HttpSender:
    """A round is the one request."""

    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.http is not None
        self._http, self._timeout = probe.http, probe.timeout
        self._only_compares = probe.compares_statuses and self._http.expect == HttpExpect()
        self._file = None
        if self._http.body_file is not None:
            self._file = files.read(self._http.body_file, REPLY_BYTES)
        for path in self._http.expect.json:
            query(path)
        self.paths = [self._http.path]

    def steps(self, target: Target) -> list[ProbeStep]:
        request = self._request()
        expect = with_secrets(self._http.expect)
        check = partial(_check, expect, self._only_compares)
        return [partial(Caller(target, self._timeout).ask, request, check, "")]

    def _request(self) -> HttpRequest:
        http, headers, body = self._http, [], self._file
        if http.json is not UNSET:
            headers = [("Content-Type", "application/json")]
            body = encode(expand_within(http.json))
        elif http.body is not None:
            body = expand(http.body).encode(errors="replace")
        headers = overridden(headers, http.headers)
        return HttpRequest(http.method.upper(), expand(http.path), headers, body)


def _check(expect: HttpExpect, only_compares: bool, reply: Reply) -> None:
    # If its one request gets a 5xx from both releases, then both are broken.
    require_status(reply, expect.status, is_compared=only_compares and reply.status < 500)
    text = reply.text
    _require_errors(expect.errors, reply)
    for name, wanted in expect.headers.items():
        _require_header(name, wanted, reply.header(name))
    require_text("the body", text, expect.body, expect.body_contains, expect.body_matches)
    if expect.json:
        require_values(parse(text, "the body"), expect.json)
    if expect.spread is not None and reply.spread < expect.spread:
        raise Wrong(
            f"expected the body to be spread over {expect.spread:g} s or more,",
            f"but it came within {reply.spread:.2f} s",
        )


def _require_errors(wanted: list[str], reply: Reply) -> None:
    """The stream must hold these errors, and no others."""
    require_no_error(reply, lambda error: any(map(error.contains, wanted)))
    for text in wanted:
        errors = stream_errors(reply.text, reply.header("content-type"))
        if not any(error.contains(text) for error in errors):
            raise Wrong("expected a stream with the error", show(text), "but got", show(reply.text))


def _require_header(name: str, wanted: str | None, value: str | None) -> None:
    if value is None:
        if wanted:
            raise Wrong(f"expected the header {name}:", show(wanted), "but it is absent")
    elif wanted is None:
        raise Wrong(f"expected no header {name} but got", show(value))
    # `text/plain` is satisfied by `text/plain; charset=utf-8`.
    elif wanted not in (value.strip(), value.partition(";")[0].strip()):
        raise Wrong(f"expected the header {name}:", show(wanted), "but got", show(value))
