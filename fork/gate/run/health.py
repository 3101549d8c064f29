"""Has a server come up, and is it still there? Each function says what is wrong, or nothing."""

import http.client
import ipaddress
import signal
import socket
import time
from contextlib import closing

from fork.gate.http.endpoint import Endpoint
from fork.gate.runtimes.protocol import Server
from fork.overlay.config.model import Ready

_CLOSED = "could not be reached"
_NO_SUCH_PATH = "answered 404"
_MOST_SOCKETS = 4
_POLL_SECONDS = 0.02
_LONGEST_PAUSE = 0.5
_LONGEST_ANSWER = 30
_BRIEF_ANSWER = 1
_SETTLE_SECONDS = 0.2
_PROXY_SECONDS = 1


def wait_until_up(server: Server, ready: Ready) -> str | None:
    deadline, pause = time.monotonic() + ready.timeout, _POLL_SECONDS
    while (ending := _ending(server)) is None:
        patience = min(max(deadline - time.monotonic(), _SETTLE_SECONDS), _LONGEST_ANSWER)
        if server.port_taken_by_other():
            obstacle: str | None = _port_taken(server)
        elif ready.path is None:
            obstacle = _not_listening(server, _PROXY_SECONDS if server.is_proxied else 0.01)
        else:
            obstacle = _not_ready(server, ready.path, patience)
        if obstacle is None and not server.port_taken_by_other():
            return None
        if time.monotonic() >= deadline:
            obstacle = obstacle or _port_taken(server)
            return f"the server was not ready after {ready.timeout:g} s: {_cause(server, obstacle)}"
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)
    return f"the server {ending} before it was ready"


def is_alive(server: Server) -> bool:
    """Waits a moment before it answers: a crash closes its sockets before its exit shows."""
    return _ending(server, within=_SETTLE_SECONDS) is None


def afterwards(server: Server, ready: Ready, *, speaks_http: bool, settle: bool) -> str | None:
    """What is wrong with the server after a probe. `settle` gives a crash time to happen."""
    ending = _ending(server, within=_SETTLE_SECONDS if settle else 0)
    obstacle = None if ending else _silence(server, ready, speaks_http)
    if ending := ending or (obstacle and _ending(server, within=1)):
        return f"the server {ending}"
    return obstacle and f"the server stopped answering: {obstacle}"


def _cause(server: Server, obstacle: str) -> str:
    """Why the server is not ready, with the likely mistake, going by where it does listen."""
    if obstacle.endswith(_NO_SUCH_PATH):
        return f"{obstacle}; check `ready.path`"
    if not obstacle.endswith(_CLOSED):
        return obstacle
    sockets = sorted(set(server.listening()))
    on_port = [each for each in sockets if each.port == server.own_port]
    places = ", ".join(each.authority for each in (on_port or sockets)[:_MOST_SOCKETS])
    if not sockets:
        advice = "in a container it must listen on 0.0.0.0, at `gate.port`"
        return f"{obstacle}; {advice if server.is_proxied else 'nothing listens there yet'}"
    if not on_port:
        return f"{obstacle}; it listens on {places}: pass it {{port}}, or set `gate.port`"
    if server.is_proxied and all(ipaddress.ip_address(e.host).is_loopback for e in on_port):
        return f"{obstacle}; it listens only on {places}, and in a container must on 0.0.0.0"
    return f"{obstacle}, though it listens on {places}"


def _address(server: Server, path: str | None = None) -> str:
    address = server.endpoint.authority
    inner = f" (port {server.own_port} of the container)" * server.is_proxied
    return (address if path is None else f"http://{address}{path}") + inner


def _port_taken(server: Server) -> str:
    return f"another process listens on its port, at {_address(server)}"


def _silence(server: Server, ready: Ready, speaks_http: bool) -> str | None:
    patience = min(ready.timeout, _LONGEST_ANSWER)
    if server.port_taken_by_other():
        return _port_taken(server)
    if ready.path is not None:
        return _not_ready(server, ready.path, patience)
    # Any reply shows that it has not hung. OPTIONS is the least likely to do anything, but a
    # server may leave a method that it does not know unanswered.
    tries = (("OPTIONS", min(patience, _BRIEF_ANSWER)), ("GET", patience))
    if speaks_http and all(
        _status(server.endpoint, m, "/", wait) is TimeoutError for m, wait in tries
    ):
        return f"{_address(server, '/')} gave no reply in {patience:g} s"
    return _not_listening(server, 0.05)


def _ending(server: Server, within: float = 0) -> str | None:
    deadline = time.monotonic() + within
    while (status := server.exit_status()) is None:
        if time.monotonic() >= deadline:
            return None
        time.sleep(_POLL_SECONDS)
    if -status in set(signal.Signals):
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"


def _not_ready(server: Server, path: str, patience: float) -> str | None:
    status, address = _status(server.endpoint, "GET", path, patience), _address(server, path)
    if isinstance(status, int):
        return None if 200 <= status < 400 else f"{address} answered {status}"
    return f"{address} {'gave no reply in time' if status is TimeoutError else _CLOSED}"


def _status(endpoint: Endpoint, method: str, path: str, patience: float) -> int | type[Exception]:
    try:
        with closing(http.client.HTTPConnection(*endpoint, timeout=patience)) as connection:
            connection.request(method, path)
            with connection.getresponse() as reply:
                reply.read1(65_536)  # a server that is cut off in mid-reply may log an error
                return reply.status
    except (OSError, http.client.HTTPException) as error:
        return type(error)


def _not_listening(server: Server, wait: float) -> str | None:
    """The engine's proxy accepts for a container that does not listen yet, then hangs up."""
    try:
        with socket.create_connection(server.endpoint, timeout=1) as connection:
            connection.settimeout(wait)
            try:
                if connection.recv(1):
                    return None
            except TimeoutError:
                return None
    except OSError:
        pass
    return f"{_address(server)} {_CLOSED}"
