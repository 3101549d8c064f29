"""A copy of the overlay for one arm, when its server reads a file that holds a workaround's lines.

Arms that have the lines get a copy too, so that the lines are all that differs.
"""

import posixpath
import shutil
from pathlib import Path

from msgspec.structs import replace

from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import Launch
from fork.gate.images.context import replace_file, share_file
from fork.gate.plan.arms import BuildSpec
from fork.git.files import is_under
from fork.git.user.repo import ignored
from fork.overlay.transaction import WORK


def copy_overlay(gate: GateConfig, spec: BuildSpec, folder: Path) -> Path | None:
    """Returns the copy's root; None if no launch names such a file."""
    edited = {path: data for path, data in spec.edited.items() if not path.startswith("../")}
    if not any(path in probe.files for probe in gate.probes for path in edited):
        return None
    root = gate.overlay.root.resolve()
    copy = folder / "overlay" / root.name
    shutil.rmtree(copy.parent, ignore_errors=True)
    # Models or a virtual environment may be huge, and `{overlay}/..` must still lead somewhere.
    folders = [each.name for each in root.iterdir() if each.is_dir()]
    linked = {WORK, ".git", *ignored(root, folders)} - {path.split("/")[0] for path in edited}
    shutil.copytree(
        root,
        copy,
        symlinks=True,
        ignore=lambda parent, _: linked if Path(parent) == root else (),
        copy_function=share_file,
    )
    for name in linked - {WORK}:
        (copy / name).symlink_to(root / name)
    for neighbour in (each for each in root.parent.iterdir() if each != root):
        (copy.parent / neighbour.name).symlink_to(neighbour)
    for path, data in edited.items():
        replace_file(copy, path, data, root / path)
    return copy


def with_own_volumes(launch: Launch, copy: Path | None) -> Launch:
    """Volumes that hold a changed file come from the copy. A cache stays where it is."""
    if copy is None:
        return launch
    volumes = []
    for volume in launch.volumes:
        source, _, rest = volume.partition(":")
        path = posixpath.normpath(source.replace("{overlay}", ".", 1))
        is_own = source.startswith((".", "{overlay}")) and not is_under(path, "..")
        is_input = is_own and ("ro" in rest.partition(":")[2] or (copy / path).is_file())
        volumes.append(f"{copy / path}:{rest}" if is_input else volume)
    return replace(launch, volumes=volumes)
