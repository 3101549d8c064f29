"""Completes a build's record with the files that a box would otherwise lack."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from fork.gate.config import named_files
from fork.gate.images import copied_files
from fork.gate.inside.record import BuildRecord
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import Planned
from fork.gate.runtimes import container_tree
from fork.gate.runtimes.source_tree import Trees
from fork.git.files import Tree
from fork.ledger.receipts import CANDIDATE
from fork.limits import MIB
from fork.series.guards.fix_tests import is_code, is_test_module

# The record is committed, so it has to stay small.
_MOST_ABOVE = MIB
_LARGEST_UNNAMED = 16 * 1024


def pack(record: BuildRecord, planned: Planned, trees: Trees) -> bytes:
    gate = planned.gate
    overlay, root = gate.overlay, gate.overlay.root.resolve()
    record.installed = dict(planned.plan.arms[CANDIDATE].spec.installed)
    for arm in planned.plan.arms.values():
        record.upstream[arm.spec.commit] |= _for_tests(arm, trees, record.test_paths)
    settings = {*gate.build_files(), *gate.edited, copied_files.ignore_file(overlay)}
    taken = {path for path in (*settings, *_taken(planned)) if (root / path).is_file()}
    taken |= {overlay.patch_path(name) for name in overlay.series.entries}
    record.inputs = {path: named_files.file_digest(overlay, path) for path in taken}
    above = [path for path in taken if path.startswith("../")]
    fits = sum((root / path).stat().st_size for path in above) <= _MOST_ABOVE
    record.above = {p: (root / p).read_bytes() if fits or p in settings else None for p in above}
    paths = (*above, *overlay.config.paths_above().values())
    depth = max((path.split("/").count("..") for path in paths), default=0)
    record.folder = list(root.parts[len(root.parts) - depth :])
    return record.encode()


def _taken(planned: Planned) -> Iterator[str]:
    gate = planned.gate
    yield from planned.binding.files
    for arm in planned.plan.arms.values():
        yield from named_files.of_dockerfile(gate.overlay, arm.spec.files[gate.dockerfile or ""])
        yield from arm.spec.copied.shared
        yield from (path for probe in arm.probes for path in probe.files)


def _for_tests(arm: Arm, trees: Trees, test_paths: list[str]) -> Tree:
    """Upstream's helpers and data. Other test modules, and large data, only if code names them."""
    spec, modules = arm.spec, [path for tests in arm.tests for path in tests.modules]
    is_wanted = partial(container_tree.is_needed, spec, modules, test_paths)
    found = trees.files(spec, lambda path: is_wanted(path) and path not in spec.paths)
    helpers = (f for p, f in found.items() if is_code(p) and not is_test_module(p))
    code = [*helpers, *(file for tests in arm.tests for file in tests.laid.values())]
    words = {word.decode() for file in code for word in re.findall(rb"[\w-]+", file.data)}

    def is_kept(path: str) -> bool:
        is_small = is_code(path) or len(found[path].data) <= _LARGEST_UNNAMED
        is_named = PurePosixPath(path).name.partition(".")[0] in words
        return path in modules or is_named or (is_small and not is_test_module(path))

    return {path: file for path, file in found.items() if is_kept(path)}
