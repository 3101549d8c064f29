"""What a gate would meet only after it has built an arm, and `fork check` can tell at once."""

import os
import posixpath
from collections.abc import Iterator

from fork.errors import BadInput
from fork.gate.config import secrets
from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import all_launches
from fork.gate.images import copied_files
from fork.git.user.repo import ignored, top_folder
from fork.overlay.overlay import Overlay


def refusals(gate: GateConfig) -> Iterator[BadInput]:
    overlay, settings = gate.overlay, gate.settings
    error = overlay.config_file.error
    if settings.server and all(
        probe.is_boot_only or probe.config.xfail or probe.config.advisory for probe in gate.probes
    ):
        problem = "no probe sends a real request, and a boot alone is not a pass"
        hint = "add a probe that asks for more than `ready.path`, and is not `xfail` or `advisory`"
        yield error(problem, "gate", "probes", hint=hint)
    if gate.image is None:
        return
    for index, probe in enumerate(settings.probes if settings.server else ()):
        if any("{tree}" in word for word in probe.command or ()):
            problem = f"probe {probe.name} uses {{tree}}, which only the process runtime has"
            hint = "keep the files that it needs in the overlay, and use {overlay}"
            yield error(problem, "gate", "probes", index, "command", hint=hint)
    yield from _uncopiable(overlay, gate.dockerfile or "")


def missing_volumes(gate: GateConfig) -> Iterator[BadInput]:
    """Only warnings: `before` may make a volume, or the gate's own machine may have it."""
    overlay = gate.overlay
    launches = all_launches(gate.settings, overlay.config.upstream.tag) if gate.image else ()
    sources = {volume.partition(":")[0] for _, launch in launches for volume in launch.volumes}
    own = (each.replace("{overlay}", ".") for each in sources if "${" not in each)
    for path in _lacking(overlay, [path for path in own if path.startswith(".")]):
        problem, hint = f"the volume {path} does not exist", "create it, or have git ignore it"
        yield overlay.config_file.error(problem, "gate", "volumes", hint=hint)


def exposed_arguments(overlay: Overlay) -> Iterator[BadInput]:
    for name, value in overlay.config.image.args.items() if overlay.config.image else ():
        for variable in secrets.named_in(value):
            yield overlay.config_file.error(
                f"an image keeps its arguments, so whoever pulls it can read ${{{variable}}}",
                *("image", "args", name),
                hint="if that is a secret, move it from `image.args` to `image.secrets`",
            )


def _uncopiable(overlay: Overlay, dockerfile: str) -> Iterator[BadInput]:
    context = copied_files.context_of(overlay)
    if not (overlay.root / context).is_dir():
        problem, hint = f"{context} is not a folder", "name it relative to fork.yaml"
        yield overlay.config_file.error(problem, "image", "context", hint=hint)
        return
    sources = copied_files.patterns(overlay, overlay.read(dockerfile) or b"", only_certain=True)
    paths = {overlay.shortest(f"{context}/{source}"): source for source in sources}
    for path in _lacking(overlay, list(paths)):
        hint = "correct the path, or `image.context`"
        if above := _context_that_has(overlay, paths[path]):
            hint = f"set `context: {above}` under `image` in fork.yaml"
        problem = f"copies {paths[path]}, which is not in the build context"
        yield BadInput(problem, hint=hint, file=dockerfile)
    if overlay.read(f"{dockerfile}.dockerignore") is None:
        files = (path for path in paths if (overlay.root / path).is_file())
        for path in copied_files.excluded(overlay, files):
            hint = f"let it through in {copied_files.ignore_file(overlay)}"
            yield BadInput(f"copies {paths[path]}, which is ignored", hint=hint, file=dockerfile)


def _lacking(overlay: Overlay, paths: list[str]) -> list[str]:
    """The paths that a build would miss. Not counted: the series and patches, which the gate
    writes, and what git ignores, which may be made before the build."""
    root = overlay.root.resolve()
    top = top_folder(root) or root
    ours = {*map(posixpath.normpath, (overlay.paths.patches, overlay.paths.series))}
    plain = {*map(posixpath.normpath, paths)} - ours
    absent = {p: os.path.relpath(root / p, top) for p in plain if not os.path.lexists(root / p)}
    hits = ignored(top, [each for path in absent.values() for each in (path, f"{path}/x")])
    return sorted(path for path, named in absent.items() if not hits & {named, f"{named}/x"})


def _context_that_has(overlay: Overlay, source: str) -> str | None:
    root = overlay.root.resolve()
    above = (up for up in root.parents if up.is_relative_to(top_folder(root) or root))
    return next((os.path.relpath(up, root) for up in above if (up / source).exists()), None)
