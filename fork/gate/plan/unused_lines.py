"""Finds the workarounds whose lines an arm never meets, or cannot be without."""

import posixpath
import re
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from fork.errors import BadInput
from fork.gate.config import named_files
from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import launch_of
from fork.gate.images import copied_files, dockerfile
from fork.gate.runtimes.compose.files import Service, compose_file
from fork.git.user.repo import ignored
from fork.overlay import workaround_lines
from fork.overlay.config.model import Gate
from fork.overlay.config.workarounds import Lines

_NO_LAUNCH = launch_of(Gate(), None, "")
_NOT_LAUNCHED = ("restart", "ports", "logging", "pull_policy", "develop")  # see `isolation`
# With no space after the mark it may be a setting, as `#define`, `#SBATCH` and npm's `//host/` are.
_COMMENT = re.compile(r"\s*(?:$|(?://|#)+(?:$|\s)(?!\s*(?:define|undef|include|pragma|ifn?def)\b))")
_TEXT_FILE = re.compile(r"(?i).*\.(?:j2|jinja2?|tmpl|tpl|md|html?)")  # where `# Tools` is content


def out_of_reach(gate: GateConfig) -> dict[str, str]:
    """The workarounds whose lines make no difference to an arm, each with the reason. They may
    matter in production, so a gate can tell nothing of them."""
    workarounds = gate.overlay.config.workarounds
    if not (with_lines := {name: each.lines for name, each in workarounds.items() if each.lines}):
        return {}
    whole = gate.as_written()
    reasons = {name: _why_unused(whole, lines) for name, lines in with_lines.items()}
    return {name: f"no arm can leave it out: {why}" for name, why in reasons.items() if why}


def _why_unused(gate: GateConfig, lines: Lines) -> str | None:
    overlay, probes = gate.overlay, gate.probes
    text = overlay.read(gate.dockerfile or "Dockerfile") or b""
    if gate.image and lines.path == gate.dockerfile:
        # The gate never asks for a health check, and its `command` replaces the image's.
        idle = ["HEALTHCHECK"] + ["CMD"] * all(probe.launch.command for probe in probes)
        having, lacking = (
            _effect(data, idle) for data in (text, workaround_lines.cut(text, lines))
        )
        return (
            f"its lines of {lines.file} change nothing that is run" if having == lacking else None
        )
    if _is_a_comment(lines):
        return f"its lines of {lines.file} are only a comment"
    if gate.image and _is_not_launched(gate, lines):
        return f"the gate ignores those lines of {lines.file}, or does not start their service"
    if lines.path in _named_by(gate, "before", "after"):
        return f"a hook reads {lines.file} from the overlay itself, for every arm alike"
    if gate.image and (source := _shared_mount(gate, lines.path)):
        cure = "mount that file, or its own folder with `:ro`, from within the overlay"
        return f"every arm gets the same {lines.file}, through {source}; {cure}"
    # A container sees the overlay only through volumes and Compose, and a process has neither.
    keys = ("volumes", "compose") if gate.image else ("command", "build", "env")
    if lines.path in _named_by(gate, *keys) and not lines.path.startswith("../"):
        return None
    if gate.image is None:
        return f"no image is built, and no command or variable names {{overlay}}/{lines.path}"
    copied = copied_files.paths(overlay, dockerfile.built_stages(text))
    is_copied = any(_holds(gate, top, lines.path) for top in copied)
    is_kept_out = copied_files.excluded(overlay, [lines.path]) or ignored(
        overlay.root, [lines.path]
    )
    if (is_copied and not is_kept_out) or lines.path == copied_files.ignore_file(overlay):
        return None
    return f"the Dockerfile does not copy {lines.file}, and no volume mounts it"


def _is_a_comment(lines: Lines) -> bool:
    return not _TEXT_FILE.fullmatch(lines.path) and all(map(_COMMENT.match, lines.text.split("\n")))


def _effect(data: bytes, idle: Collection[str]) -> object:
    """Equal for Dockerfiles that give the same image. After the last step that could read a
    setting, only its final value counts."""
    built = dockerfile.built_stages(data)
    steps = [step for step in dockerfile.essentials(built) if step[0] not in idle]
    last: dict[str, str] = {}
    while steps and steps[-1][0] in ("ENV", "ARG", "CMD", "ENTRYPOINT") and "$" not in steps[-1][1]:
        last.setdefault(*steps.pop())
    last_stage = built[built.rfind(b"\nFROM ") + 1 :]  # another's variables may not reach it
    return steps, dockerfile.variables(last_stage), last.get("CMD"), last.get("ENTRYPOINT")


def _is_not_launched(gate: GateConfig, lines: Lines) -> bool:
    """Whether they change Compose's services, but only in what no arm's stack has."""
    cut = workaround_lines.cut(gate.overlay.read(lines.path) or b"", lines)
    having = compose_file(gate.overlay)
    if having is None or lines.path not in having.paths:
        return False
    try:
        lacking = compose_file(gate.overlay.with_files({lines.path: cut})) or having
    except BadInput:  # the arm's launch says what is wrong
        return False

    def without(services: Mapping[str, Service], *keys: str) -> dict[str, Service]:
        return {
            name: {key: value for key, value in service.items() if key not in ("places", *keys)}
            for name, service in services.items()
        }

    is_same = without(having.active, *_NOT_LAUNCHED) == without(lacking.active, *_NOT_LAUNCHED)
    return is_same and without(having.services) != without(lacking.services)


def _shared_mount(gate: GateConfig, path: str) -> str | None:
    """A mount that holds the file, and that an arm cannot replace with its own copy."""
    is_above, stack = path.startswith("../"), compose_file(gate.overlay)
    for volume in (volume for probe in gate.probes for volume in probe.launch.volumes):
        source = volume.partition(":")[0].replace("{overlay}", ".", 1)
        if source.startswith((".", "/")) and _holds(gate, source, path):
            alone = replace(_NO_LAUNCH, volumes=[volume])
            if is_above or path not in named_files.of_launch(gate.overlay, alone):
                return source
    if stack and (is_above or path not in named_files.of_compose(gate.overlay)):
        return next((top for top in stack.paths if _holds(gate, top, path)), None)
    return None


def _holds(gate: GateConfig, top: str, path: str) -> bool:
    root = gate.overlay.root
    return not posixpath.relpath(root / path, root / top).startswith("..")


def _named_by(gate: GateConfig, *keys: str) -> set[str]:
    """The overlay's files that these keys of a launch name."""
    launches = (
        replace(_NO_LAUNCH, **{key: getattr(probe.launch, key) for key in keys})
        for probe in gate.probes
    )
    return {path for launch in launches for path in named_files.of_launch(gate.overlay, launch)}
