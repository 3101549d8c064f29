"""What Linux's /proc tells of other processes. Elsewhere these find nothing."""

import io
import ipaddress
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fork.gate.http.endpoint import Endpoint

MARKER = "FORKGATE_RUN"
_PROC = Path("/proc")
_LISTENING = "0A"
_NO_INODE = "0"  # no process holds the socket


def started_at(pid: int) -> str | None:
    """Tells a process from a later one with its id. None if it has ended."""
    if not (_PROC / "self").exists():
        return "0" if _exists(pid) else None
    fields = _read(f"{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return "0" if _exists(pid) else None  # another user's may be hidden
    return None if fields[0] == b"Z" else fields[19].decode()


def marked() -> Iterator[tuple[int, str]]:
    """Each process that a gate started, however far it has strayed, with its marker."""
    prefix = f"\0{MARKER}=".encode()
    for pid in _pids():
        _, found, rest = (b"\0" + _read(f"{pid}/environ")).partition(prefix)
        if found and pid != os.getpid():
            yield pid, os.fsdecode(rest.partition(b"\0")[0])


def in_session(leader: int) -> Iterator[int]:
    for pid in _pids():
        with suppress(OSError):
            if os.getsid(pid) == leader:
                yield pid


def listeners(port: int) -> set[str]:
    """The sockets that listen on this port, as /proc/PID/fd names them."""
    return {name for name, endpoint in listening().items() if endpoint.port == port}


def listening() -> dict[str, Endpoint]:
    return listening_in("".join([*_first_rows("tcp"), *_first_rows("tcp6")]))


def listening_in(tables: str) -> dict[str, Endpoint]:
    """The listening sockets in the text of /proc/net/tcp and tcp6."""
    found = {}
    for row in map(str.split, tables.splitlines()):
        if row[3:4] == [_LISTENING]:
            host, _, port = row[1].partition(":")
            words = (struct.pack("=I", int(host[n : n + 8], 16)) for n in range(0, len(host), 8))
            address = ipaddress.ip_address(b"".join(words))
            plain = getattr(address, "ipv4_mapped", None) or address
            found[f"socket:[{row[9]}]"] = Endpoint(str(plain), int(port, 16))
    return found


def open_files(pid: int) -> Iterator[str]:
    """Raises PermissionError for a process that has changed its user."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for descriptor in (_PROC / str(pid) / "fd").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                yield str(descriptor.readlink())


def namespace() -> str:
    """Names this machine, boot and PID namespace: within one, process ids mean the same."""
    facts = [os.uname().nodename, _read("sys/kernel/random/boot_id").decode()]
    with suppress(OSError):
        facts.append(str((_PROC / "self/ns/pid").readlink()))
    return " ".join(facts)


def _first_rows(table: str) -> Iterator[str]:
    """Linux lists listeners before closed connections, of which probes leave thousands."""
    with suppress(OSError), (_PROC / "net" / table).open("rb", buffering=1024) as rows:
        for row in map(bytes.decode, rows):
            if row.split()[9:10] == [_NO_INODE]:
                return
            yield row


def _pids() -> list[int]:
    with suppress(OSError), os.scandir(_PROC) as entries:
        return [int(entry.name) for entry in entries if entry.name.isdecimal()]
    return []


def _read(name: str) -> bytes:
    """Without pathlib, which would take most of the time of a look at every process."""
    try:
        with io.FileIO(f"{_PROC}/{name}") as file:
            return file.readall()
    except OSError:
        return b""


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
