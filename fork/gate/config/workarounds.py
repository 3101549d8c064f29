"""How workarounds shape a launch, and what would keep one in force in an arm that leaves it out."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from fork.errors import BadInput
from fork.gate.config.arguments import SHELL_HINT, with_arguments
from fork.gate.images import dockerfile
from fork.gate.images.dockerfile_words import UNKNOWN
from fork.gate.runtimes.compose.files import compose_file
from fork.ledger.ledger import Ledger
from fork.overlay import workaround_lines
from fork.overlay.config.model import Gate, LaunchKeys
from fork.overlay.config.workarounds import Workaround
from fork.overlay.overlay import Overlay
from fork.overlay.series import matches
from fork.overlay.textfile import TextFile, split_comment
from fork.series.workarounds import removed_workaround

_SettingPath = tuple[str, ...]
_UNSURE = rf"\$\{{|{UNKNOWN}"  # a value that comes from elsewhere may be any
_COMPOSE_SETTINGS = re.compile(r"\.(ya?ml|env)\b")
_VARIABLE = re.compile(r"""(?m)\b([A-Z_][A-Z0-9_]*)["']?(?:(?:=|:[ \t]*)["']?([^\s"',\]}]*)|$)""")
_TWICE_HINT = "set it in one place only: the gate adds a workaround's `env` and `args` by itself"


class _Setter(NamedTuple):
    """A place that gives the server variables, or words on its command line."""

    label: str
    env: dict[str, str]
    words: list[str]
    may_differ: bool = False  # another value for the same variable is no clash here


def with_workarounds(gate: Gate, workarounds: Iterable[Workaround]) -> Gate:
    """The gate's settings, as if the user had written these into them."""
    for each in workarounds:
        gate = replace(gate, env=gate.env | each.env, args=gate.args + each.args)
    return gate


def variables_to_withhold(overlay: Overlay, ledger: Ledger) -> set[str]:
    """Inherited from the user's shell, these would keep a workaround in every arm, and hide the
    return of a retired one's bug. One that is only added to, as PATH may be, is handed on."""
    removed = filter(None, map(removed_workaround, ledger.removed_patches().values()))
    entries = [*overlay.config.workarounds.values(), *(each.entry for each in removed)]
    pairs = ((name, value) for entry in entries for name, value in entry.env.items())
    return {name for name, value in pairs if value.replace(f"${{{name}}}", "") in (value, "")}


def workaround_problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
    error = overlay.config_file.error
    givers: dict[_SettingPath, Sequence[str]] = {("gate",): gate.args}
    givers |= {("workarounds", name): w.args for name, w in overlay.config.workarounds.items()}
    for where, args in ((where, args) for where, args in givers.items() if args):
        if not gate.server:
            problem = "`args` go to the server's command, and there is no server"
            yield error(problem, *where, "args", hint="use `env` or `lines` instead")
        for place, keys in _launch_keys(gate):
            if keys.command and with_arguments(keys.command, args) is None:
                problem = f"the shell script in this command would ignore {' '.join(args)}"
                yield error(problem, *place, "command", hint=SHELL_HINT)
    for name, workaround in overlay.config.workarounds.items():
        own, in_image = _own_and_rest(overlay, workaround)
        for other in [*in_image, *_other_setters(overlay, gate, name)]:
            for what in _set_by_both(own, other):
                problem = f"{other.label} also sets {what}, so no arm can leave {name} out"
                yield error(problem, "workarounds", name, hint=_TWICE_HINT)


def _launch_keys(gate: Gate) -> Iterator[tuple[_SettingPath, LaunchKeys]]:
    holders = {("gate",): gate} | {("gate", "profiles", n): p for n, p in gate.profiles.items()}
    for where, holder in holders.items():
        yield where, holder
        yield from (((*where, "until", tag), keys) for tag, keys in holder.until.items())


def _other_setters(overlay: Overlay, gate: Gate, name: str) -> Iterator[_Setter]:
    """The gate's `env` may hold the value that a workaround overrides. A profile overrides the
    workaround, which matters to its guards."""
    names = list(overlay.inventory)
    guarding = {
        p.profile for p in gate.probes for text in p.guarded if name in matches(text, names)
    }
    for where, keys in _launch_keys(gate):
        if where == ("gate",):
            yield _Setter("`gate`", gate.env, [*(gate.command or ()), *gate.args], may_differ=True)
        elif not (where[1] == "profiles" and gate.profiles[where[2]].advisory):
            is_apart = where[1] == "profiles" and where[2] not in guarding
            yield _Setter(f"`{'.'.join(where)}`", keys.env, keys.command or [], is_apart)
    for other, workaround in overlay.config.workarounds.items():
        if other != name:
            yield _Setter(f"the workaround {other}", workaround.env, workaround.args)


def _own_and_rest(overlay: Overlay, workaround: Workaround) -> tuple[_Setter, list[_Setter]]:
    """What the workaround sets, and what the Dockerfile and Compose set without its lines."""
    env, words, others = dict(workaround.env), list(workaround.args), []
    for path, read in _files_that_set(overlay).items():
        rest = whole = overlay.read(path) or b""
        if workaround.lines and workaround.lines.path == path:
            rest = workaround_lines.cut(whole, workaround.lines)
        having, lacking = read(path, whole), read(path, rest)
        env = dict(having.env.items() - lacking.env.items()) | env
        words += [word for word in having.words if word[:1] == "-" and word not in lacking.words]
        others.append(lacking)
    return _Setter("", env, words), others


def _files_that_set(overlay: Overlay) -> dict[str, Callable[[str, bytes], _Setter]]:
    image, paths = overlay.config.image, []
    with suppress(BadInput):  # the runtime says what is wrong with it
        paths = stack.paths if (stack := compose_file(overlay)) else []
    of_compose = {
        path: _set_by_compose
        for path in paths
        if _COMPOSE_SETTINGS.search(path) and (overlay.root / path).is_file()
    }
    return {posixpath.normpath(image.dockerfile): _set_by_dockerfile, **of_compose} if image else {}


def _set_by_dockerfile(label: str, data: bytes) -> _Setter:
    words: list[str] = []
    for each in dockerfile.instructions(data):
        if each.keyword in ("CMD", "ENTRYPOINT"):
            listed = [each.rest]
            with suppress(ValueError, TypeError):
                listed = [str(word) for word in json.loads(each.rest)]
            words += listed
    return _Setter(label, dockerfile.variables(data), _split(words), may_differ=True)


def _set_by_compose(label: str, data: bytes) -> _Setter:
    """Read as text, and for any service: a worker that keeps the setting keeps the workaround."""
    text = "\n".join(split_comment(line)[0] for line in TextFile(data, label).lines)
    env = {name: value or UNKNOWN for name, value in _VARIABLE.findall(text)}
    words = [word for word in re.split(r"[\s,\[\]]+", text) if word != "-"]
    return _Setter(label, env, _split(words), may_differ=True)


def _set_by_both(own: _Setter, other: _Setter) -> Iterator[str]:
    words = _split(other.words)
    for name, value in own.env.items():
        if (theirs := other.env.get(name)) is not None:
            if not other.may_differ or theirs == value or re.search(_UNSURE, theirs + value):
                yield name
        elif any(re.search(rf"(?<![\w-]){re.escape(name)}=", word) for word in other.words):
            yield name  # as in `env NAME=1 server`
    for option in _options(_split(own.words)):
        if any(words[n : n + len(option)] == option for n in range(len(words))):
            yield " ".join(option)


def _split(words: Iterable[str]) -> list[str]:
    """Scripts into their words, and `--flag=value` as `--flag value`."""
    pieces = (piece for word in words for piece in re.findall(r"[^\s'\";]+", word))
    return [part for p in pieces for part in (p.split("=", 1) if p[0] == "-" else [p])]


def _options(words: Iterable[str]) -> list[list[str]]:
    """Each flag with its values. The same flag with another value is another option."""
    options: list[list[str]] = []
    for word in words:
        if options and not re.match(r"-\D", word):
            options[-1].append(word)
        else:
            options.append([word])
    return options
