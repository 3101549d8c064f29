"""The `http` probe: one request and its expectations."""

import re
from functools import partial
from urllib.parse import unquote

from msgspec import UNSET

from fork.gate.config.named_files import NamedFiles
from fork.gate.config.secrets import expand, expand_within
from fork.gate.http.client import Caller
from fork.gate.http.messages import HttpRequest, Reply, overridden, require_status
from fork.gate.http.streams import StreamError, require_no_error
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
    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.http is not None
        self._http, self._timeout = probe.http, probe.timeout
        self._file = None
        if self._http.body_file is not None:
            self._file = files.read(self._http.body_file, REPLY_BYTES)
        for path in self._http.expect.json:
            query(path)
        self.paths = [self._http.path]

    def steps(self, target: Target) -> list[ProbeStep]:
        request = self._request()
        expect = with_secrets(self._http.expect)
        check = partial(_check, expect, request)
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


def _check(expect: HttpExpect, request: HttpRequest, reply: Reply) -> None:
    require_status(reply, expect.status)
    text = reply.text
    require_no_error(reply, partial(_is_expected, expect, request, text))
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


def _is_expected(expect: HttpExpect, request: HttpRequest, text: str, error: StreamError) -> bool:
    """An expectation must name the error: `body_contains: "data:"` fits one only by chance."""
    if expect.body == text:
        return True
    parts = (
        [expect.body_contains] if isinstance(expect.body_contains, str) else expect.body_contains
    )
    # What each looks for, and the same as plain words.
    patterns = {re.escape(part): part for part in parts}
    if expect.body_matches:
        patterns[expect.body_matches] = re.sub(r"\\.", " ", expect.body_matches)
    about_it = [show(expect.json)] + [
        words
        for pattern, words in patterns.items()
        if any(m.start() < error.end and error.start < m.end() for m in re.finditer(pattern, text))
    ]
    query, body = request.path.partition("?")[2], (request.body or b"").decode(errors="replace")
    return error.is_named_by(" ".join(about_it), f"{unquote(query)} {body}")


def _require_header(name: str, wanted: str | None, value: str | None) -> None:
    if value is None:
        if wanted:
            raise Wrong(f"expected the header {name}:", show(wanted), "but it is absent")
    elif wanted is None:
        raise Wrong(f"expected no header {name} but got", show(value))
    # `text/plain` is satisfied by `text/plain; charset=utf-8`.
    elif wanted not in (value.strip(), value.partition(";")[0].strip()):
        raise Wrong(f"expected the header {name}:", show(wanted), "but got", show(value))
