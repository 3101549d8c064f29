"""A server in a container."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from fork.errors import Undetermined
from fork.gate.http.endpoint import LOOPBACK, Endpoint
from fork.gate.images.engine import Engine, asking
from fork.gate.run import processes

_ENGINE_DNS = "127.0.0.11"


class ContainerServer:
    is_proxied = True

    def __init__(self, engine: Engine, container: str, inner_port: int, output: IO[bytes]) -> None:
        self._engine, self._container, self._output = engine, container, output
        self.own_port, self._port = inner_port, 0

    @property
    def endpoint(self) -> Endpoint:
        """Its port is 0 until the engine publishes it, or if the container ended before that."""
        if not self._port:
            ports = self._engine.inspect(self._container)["NetworkSettings"]["Ports"] or {}
            published = ports.get(f"{self.own_port}/tcp") or ()
            self._port = next((int(each["HostPort"]) for each in published), 0)
        return Endpoint(LOOPBACK, self._port)

    def exit_status(self) -> int | None:
        state = self._engine.inspect(self._container)["State"]
        return None if state["Running"] else int(state["ExitCode"])

    def port_taken_by_other(self) -> bool:
        """The engine holds the port for as long as the container runs."""
        return False

    def listening(self) -> list[Endpoint]:
        """Where the server listens. Empty if the image has no `cat`."""
        api, tables = self._engine.api, b""
        with suppress(Undetermined), asking("read a container's sockets"):
            reading = api.exec_create(self._container, ["cat", "/proc/net/tcp", "/proc/net/tcp6"])
            tables = api.exec_start(reading)
        found = processes.listening_in(tables.decode(errors="replace")).values()
        return [each for each in found if each.host != _ENGINE_DNS]

    def flush_log(self) -> None:
        self._output.seek(0)
        self._output.writelines(self.log_chunks())
        self._output.flush()

    def log_chunks(self) -> Iterator[bytes]:
        return self._engine.log_of(self._container)
