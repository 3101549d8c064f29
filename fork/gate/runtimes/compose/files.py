"""A Compose file, read without Compose: `check` and `retire` must work where there is none.

This finds the files and variables that shape the stack, and spells its services as
`docker compose config` does, as far as `rules` looks at them. A launch asks Compose itself.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from fork.errors import BadInput
from fork.git.user.repo import ignored
from fork.limits import CONFIG_BYTES
from fork.overlay.config import yaml as nodes
from fork.overlay.config.model import Compose
from fork.overlay.overlay import Overlay
from fork.overlay.textfile import TextFile, read_limited

Service = dict[str, Any]

_VARIABLE = re.compile(r"\$\$|\$\{?([A-Za-z_]\w*)")
_WITH_DEFAULT = re.compile(r"\$\{\w+:?-([^{}]*)\}")
_USE = re.compile(r"\$\{(\w+)(?:(:?[-?])([^{}$]*))?\}|\$(\w+)")
_WORKING_FOLDER = re.compile(r"^\$(PWD\b|\{PWD\})")
_ASSIGNMENT = re.compile(r"""(?m)^\s*(?:export\s+)?(\w+)\s*=\s*(?:"(.*)"|'(.*)'|(\S*))""")
_PLACES = {"PWD", "HOME"}  # they differ between machines that run the same stack
_SECRET_LENGTH = 8  # a shorter value, such as a port, turns up in any log by chance


class _LocatedMapping(dict[str, Any]):
    """A YAML mapping that knows where each key stands."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[str, tuple[str, int]] = {}


class ComposeFile:
    def __init__(self, overlay: Overlay, settings: Compose) -> None:
        self._overlay, self._settings, self._root = overlay, settings, overlay.root
        self.services: dict[str, Service] = {}
        self.variables = {"COMPOSE_PROFILES"}
        self._named: set[Path] = set()
        self._env_files: set[Path] = set()
        self._dotenvs: set[Path] = set()  # those of them that fill in Compose's own variables
        self._open: list[tuple[Path, str | None]] = []
        self._include(self._root / settings.file, None)
        self._env_files |= self._dotenvs
        for text in self._env_texts().values():
            self.variables.update(_VARIABLE.findall(text))
        self.variables -= {"", *_PLACES}

    @property
    def paths(self) -> list[str]:
        """All that Compose reads or mounts read-only, relative to the overlay."""
        return sorted(map(self._label, self._named | self._env_files))

    @property
    def profiles(self) -> list[str]:
        """Those that turn the arm's service on."""
        return _texts(self.services.get(self._settings.service, {}).get("profiles"))

    @property
    def active(self) -> dict[str, Service]:
        return {
            name: service
            for name, service in self.services.items()
            if not (own := _texts(service.get("profiles"))) or {*own} & {*self.profiles}
        }

    def secrets(self) -> dict[str, str]:
        """The values that come from the environment, or from an env file that git ignores."""
        texts, values = self._env_texts(), dict[str, str]()
        for path in sorted(ignored(self._root, texts)):
            values |= {name: "".join(value) for name, *value in _ASSIGNMENT.findall(texts[path])}
        values |= {name: os.environ[name] for name in self.variables if name in os.environ}
        return {name: value for name, value in values.items() if len(value) >= _SECRET_LENGTH}

    def filled(self, text: str, environment: Mapping[str, str]) -> str:
        """With its variables filled in. One that only Compose could work out keeps its `$`."""
        texts = self._env_texts()
        dotenvs = "\n".join(texts.get(self._label(path), "") for path in self._dotenvs)
        assigned = [(name, "".join(value)) for name, *value in _ASSIGNMENT.findall(dotenvs)]

        def value_of(use: re.Match[str]) -> str:
            name, form, default = use[1] or use[4], use[2], use[3]
            values = {value for each, value in assigned if each == name}
            values = {environment[name]} if name in environment else values
            if len(values) > 1:
                return use[0]
            is_unset = not values or (form == ":-" and values == {""})
            return (default if form in ("-", ":-") else "") if is_unset else values.pop()

        return _USE.sub(value_of, text)

    def place(self, name: str, key: str) -> tuple[str, int]:
        """The file and line of a service's key."""
        places: dict[str, tuple[str, int]] = self.services[name]["places"]
        return places.get(key) or next(iter(places.values()), (self._settings.file, 1))

    def _include(self, path: Path, folder: Path | None) -> None:
        folder = folder or path.parent
        document = self._enter(path, None)
        self._dotenvs.add(folder / ".env")
        for entry in _items(document.get("include")):
            keys = entry if isinstance(entry, dict) else {"path": entry}
            files = [self._path(folder, text) for text in _texts(keys.get("path"))]
            given = [self._path(folder, text) for text in _texts(keys.get("project_directory"))]
            self._dotenvs.update(self._path(folder, f) for f in _texts(keys.get("env_file")))
            for file in files:
                self._include(file, given[0] if given else files[0].parent)
        for kind in ("configs", "secrets"):
            for keys in map(_mapping, _mapping(document.get(kind)).values()):
                self._named.update(self._path(folder, text) for text in _texts(keys.get("file")))
                self.variables.update(_texts(keys.get("environment")))
        for name in _mapping(document.get("services")):
            own = self._service(path, document, name, folder)
            self.services[name] = _merged(self.services.get(name, {}), own)
        self._open.pop()

    def _service(self, path: Path, document: _LocatedMapping, name: str, folder: Path) -> Service:
        keys = _mapping(_mapping(document.get("services")).get(name))
        service: Service = {**keys, "places": keys.places}
        for entry in _items(keys.get("env_file")):
            named = entry.get("path") if isinstance(entry, dict) else entry
            self._env_files.update(self._path(folder, text) for text in _texts(named))
        environment = keys.get("environment")
        if isinstance(environment, dict):
            self.variables.update(name for name, value in environment.items() if value is None)
        self.variables.update(entry for entry in _texts(environment) if "=" not in entry)
        service["volumes"] = [self._mount(each, folder) for each in _items(keys.get("volumes"))]
        if build := keys.get("build"):
            given = build if isinstance(build, dict) else {"context": build}
            context = str(self._path(folder, str(given.get("context") or ".")))
            service["build"] = {**given, "context": context}
        if extends := keys.get("extends"):
            given = extends if isinstance(extends, dict) else {"service": extends}
            if given.get("file"):
                path = self._path(folder, str(given["file"]))
                folder = path.parent
            base = str(given.get("service"))
            service = _merged(self._service(path, self._enter(path, base), base, folder), service)
            self._open.pop()
        return service

    def _mount(self, entry: Any, folder: Path) -> dict[str, Any]:
        if isinstance(entry, dict):
            mount = {**entry, "read_only": str(entry.get("read_only")).lower() in ("true", "yes")}
        else:
            parts = re.split(r":(?![^{]*\})", str(entry))
            source, target, *options = parts if len(parts) > 1 else ("", *parts)
            kind = "bind" if "/" in source or source.startswith((".", "~", "$PWD")) else "volume"
            is_read_only = "ro" in ",".join(options).split(",")
            mount = {"type": kind, "source": source, "target": target, "read_only": is_read_only}
        if mount.get("type") == "bind" and mount["read_only"]:
            self._named.add(self._path(folder, str(mount.get("source"))))
        return mount

    def _enter(self, path: Path, service: str | None) -> _LocatedMapping:
        label = self._label(path)
        if (path, service) in self._open:
            raise BadInput("includes or extends itself", hint="break the circle", file=label)
        self._open.append((path, service))
        if (data := self._read(path)) is None:
            hint = "every Compose file must be on this machine; `file` is relative to fork.yaml"
            problem = f"the Compose file {label} does not exist"
            raise self._overlay.config_file.error(problem, "gate", "compose", "file", hint=hint)
        self._named.add(path)
        return _mapping(self._plain(nodes.compose(TextFile(data, label).lines, label), label))

    def _plain(self, node: yaml.Node, label: str) -> Any:
        """Every scalar as text, whatever its tag: Compose has some of its own."""
        if node.tag.endswith((":null", "!reset")):
            return None
        if isinstance(node, yaml.ScalarNode):
            self.variables.update(_VARIABLE.findall(node.value))
            return node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, label) for item in node.value]
        keys = _LocatedMapping()
        for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
            if key.value == "<<":
                for base in map(_mapping, reversed(_items(self._plain(value, label)))):
                    keys.update(base)
                    keys.places |= base.places
            else:
                keys[str(key.value)] = self._plain(value, label)
                keys.places[str(key.value)] = (label, key.start_mark.line + 1)
        return keys

    def _path(self, folder: Path, text: str) -> Path:
        """Never by this machine's variables, since a receipt must hold on any."""
        text = _WORKING_FOLDER.sub(lambda _: str(self._root), _WITH_DEFAULT.sub(r"\1", text))
        return Path(os.path.normpath(folder / text))

    def _label(self, path: Path) -> str:
        return os.path.relpath(path, self._root)

    def _env_texts(self) -> dict[str, str]:
        texts = {}
        for path in self._env_files:
            with suppress(BadInput, OSError):
                if (data := self._read(path)) is not None:
                    texts[self._label(path)] = data.decode("utf-8-sig", "replace")
        return texts

    def _read(self, path: Path) -> bytes | None:
        """As the overlay shows it, which may be without a workaround's lines."""
        shown = self._overlay.unpublished(label := self._label(path))
        return read_limited(path, CONFIG_BYTES, label) if shown is None else shown


def compose_file(overlay: Overlay) -> ComposeFile | None:
    gate = overlay.config.gate
    return ComposeFile(overlay, gate.compose) if gate and gate.compose else None


def _merged(base: Service, own: Service) -> Service:
    mounts = {str(m.get("target")): m for each in (base, own) for m in each.get("volumes", ())}
    places = base.get("places", {}) | own["places"]
    return base | own | {"volumes": list(mounts.values()), "places": places}


def _mapping(value: Any) -> _LocatedMapping:
    return value if isinstance(value, _LocatedMapping) else _LocatedMapping()


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _texts(value: Any) -> list[str]:
    return [item for item in _items(value) if isinstance(item, str)]
