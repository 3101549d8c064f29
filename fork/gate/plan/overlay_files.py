"""The overlay's files that can shape a result although nothing names them: those that a command
could read, and those that a Dockerfile copies with a whole folder."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fork.gate.config import named_files
from fork.gate.config.gate import GateConfig
from fork.gate.images import copied_files
from fork.git.user.repo import ignored
from fork.ledger.ledger import digest_of
from fork.overlay import pins
from fork.overlay.overlay import Overlay
from fork.overlay.transaction import WORK
from fork.series.branch.state import STATE_FILE

_SCRIPTS = (".py", ".sh", ".bash", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl", ".lua", ".php")
_TOOL_FOLDERS = (".git", WORK, "__pycache__", "node_modules")
# One of these marks a folder as a virtual environment, a cache, or a `fork checkout`.
_MARKS_OF_TOOLS = ("pyvenv.cfg", "CACHEDIR.TAG", f".git/{STATE_FILE}")
# How the files of `--out`, `--junit` and `--json` begin.
_OUR_OUTPUT = (b'"forkgate_arms"', b'<testsuites name="fork gate"', b'{\n  "schema": 1,')


class Digests(NamedTuple):
    """By path."""

    shared: dict[str, str]  # the files that every clone has
    private: dict[str, str]  # those that git ignores: one machine's own, and perhaps secret


def readable(gate: GateConfig) -> Digests:
    """All that a command could read. A bump alone changes none of it."""
    gate = gate.as_written()
    overlay = gate.overlay
    files = _digests(overlay, _walk(gate, "."))
    for path, data in gate.build_files().items():
        for pin in (pin for pin in overlay.config.pins if posixpath.normpath(pin.file) == path):
            data = pins.repin(pin, data, [overlay.config.upstream.tag], "0")
        files.shared[path] = digest_of(data)
    return files


def scripts(gate: GateConfig) -> dict[str, str]:
    """A command may import or source any of these. Other files may be its output."""
    paths = (path for path in _walk(gate, ".") if path.endswith(_SCRIPTS))
    return _digests(gate.overlay, paths).shared


def copied(gate: GateConfig, dockerfile: bytes) -> Digests:
    """What reaches an image beyond the files that are bound by name: by `COPY .`, say."""
    if gate.image is None:
        return Digests({}, {})
    overlay = gate.overlay
    paths = {path for top in copied_files.paths(overlay, dockerfile) for path in _walk(gate, top)}
    paths -= {*named_files.of_dockerfile(overlay, dockerfile), *gate.build_files()}
    paths -= {copied_files.ignore_file(overlay), *copied_files.excluded(overlay, paths)}
    return _digests(overlay, paths)


def _digests(overlay: Overlay, paths: Iterable[str]) -> Digests:
    files = {
        path: named_files.file_digest(overlay, path) for path in paths if _is_input(overlay, path)
    }
    private = {path: files.pop(path) for path in ignored(overlay.root, list(files))}
    return Digests(files, private)


def _walk(gate: GateConfig, top: str) -> Iterator[str]:
    """The user's own files. What forkgate keeps is bound by its meaning, not by its bytes."""
    root, ours = gate.overlay.root, named_files.own_files(gate.overlay)
    visited = {os.path.realpath(root / gate.overlay.config.upstream.url)}
    tops, waiting = (".", copied_files.context_of(gate.overlay)), [top]
    while waiting:
        path = root / (name := gate.overlay.shortest(waiting.pop()))
        if name in ours or path.name in _TOOL_FOLDERS or not os.access(path, os.R_OK):
            continue
        if not path.is_dir():
            yield name
        elif (real := os.path.realpath(path)) not in visited:
            visited.add(real)
            if name in tops or not any((path / mark).exists() for mark in _MARKS_OF_TOOLS):
                waiting += sorted(f"{name}/{child.name}" for child in path.iterdir())


def _is_input(overlay: Overlay, name: str) -> bool:
    """False for our own output, and for a log or empty file that may be receiving it."""
    path = overlay.root / name
    if not path.is_file() or path.suffix == ".log":
        return False
    with path.open("rb") as file:
        start = file.read(128) if (data := overlay.unpublished(name)) is None else data[:128]
    if not start:
        return path.suffix not in (".json", ".txt", ".xml", ".md", ".out")
    return not any(mark in start for mark in _OUR_OUTPUT)
