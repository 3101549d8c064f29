"""Checks that a series applies exactly, reverts cleanly, and means the same to GNU patch."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

from fork.git.files import File, Tree
from fork.patching.apply import gnu_patch
from fork.patching.apply.in_memory import (
    Applied,
    Rejected,
    apply_patch,
    changes_between,
    part_of,
    submodule_above,
    try_patch,
    update,
    updated,
)
from fork.patching.model import Patch
from fork.patching.parse.encodings import is_packed
from fork.patching.paths import parents

_ProblemKind = Literal[
    "rejected", "offset", "no-change", "irreversible", "gnu-differs", "not-portable"
]
_REWRITE = "make the patch again with `git diff`"


class Problem(NamedTuple):
    """Something that the round trip found wrong with one patch."""

    patch: Patch
    kind: _ProblemKind  # "not-portable" is a warning; the others are errors
    message: str
    hint: str
    line: int | None = None


class _AppliedPatch(NamedTuple):
    patch: Patch
    before: Tree
    after: Tree


def round_trip(patches: Sequence[Patch], tree: Mapping[str, File]) -> list[Problem]:
    """Every problem, in the order of the series. A rejected patch is skipped."""
    files = dict(tree)
    problems, steps = [], []
    for patch in patches:
        before = part_of(files, patch.paths)
        try:
            applied = apply_patch(patch, files)
        except Rejected as rejected:
            hint = "`fork refresh` opens the patch for repair"
            if any(submodule_above(path, files) for path in patch.paths):
                hint = "keep that change in an overlay of its own, on the submodule's repository"
            if rejected.already:
                hint = "give it up with `fork drop`, if the pin or an earlier patch has this change"
            problems.append(Problem(patch, "rejected", rejected.message, hint, rejected.line))
            continue
        update(files, applied.changes)
        steps.append(_AppliedPatch(patch, before, updated(before, applied.changes)))
        if problem := _fault_in(steps[-1], applied):
            problems.append(problem)
    if steps and (program := gnu_patch.find_program()):
        flawed = {problem.patch.name for problem in problems}
        disputes = _compare_with_gnu(program, steps, flawed)
        problems += disputes if disputes and gnu_patch.is_gnu(program) else []
    order = {patch.name: index for index, patch in enumerate(patches)}
    return sorted(problems, key=lambda problem: order[problem.patch.name])


def _fault_in(step: _AppliedPatch, applied: Applied) -> Problem | None:
    patch = step.patch
    if not applied.changes:
        return Problem(patch, "no-change", "changes nothing", "give it up with `fork drop`")
    if applied.offsets:
        path, hunk, lines, line = applied.offsets[0]
        distance = f"{abs(lines)} line{'s' * (abs(lines) > 1)} {'below' if lines > 0 else 'above'}"
        message = f"hunk {hunk} of {path} applies at an offset, {distance} its stated line"
        return Problem(patch, "offset", message, "run `fork refresh`", line)
    reverted = try_patch(patch, step.after, reverse=True, wary=False)
    restored = updated(step.after, reverted.changes if reverted else {})
    if differing := changes_between(step.before, restored):
        message = f"reverting it does not restore {next(iter(differing))} as it was"
        return Problem(
            patch, "irreversible", message, f"{_REWRITE}, which records modes and empty files"
        )
    return None


def _compare_with_gnu(
    program: str, steps: Sequence[_AppliedPatch], flawed: set[str]
) -> list[Problem]:
    """One run each way; only on failure, halves, until the patches to blame stand alone."""
    if not (problem := _try_gnu(program, steps, flawed)):
        return []
    if len(steps) == 1:
        return [problem]
    halves = steps[: len(steps) // 2], steps[len(steps) // 2 :]
    return [found for half in halves for found in _compare_with_gnu(program, half, flawed)]


def _try_gnu(program: str, steps: Sequence[_AppliedPatch], flawed: set[str]) -> Problem | None:
    """Apply and revert these patches with GNU patch. Any problem is put down to the first."""
    patches = [step.patch for step in steps]
    first: dict[str, File | None] = {}
    last: dict[str, File | None] = {}
    for patch, before, after in steps:
        for path in patch.paths:
            first.setdefault(path, before.get(path))
            last[path] = after.get(path)
    before, after = updated({}, first), updated({}, last)
    if clash := _file_used_as_folder(before) or _file_used_as_folder(after):
        message = f"{clash} would be both a file and a folder"
        return Problem(patches[0], "rejected", message, _REWRITE)
    # The revert starts from our result, which GNU patch's must equal, so it need not wait for it.
    with ThreadPoolExecutor(1) as pool:
        reverting = pool.submit(gnu_patch.result_of, program, patches, after, undo=True)
        complaint, applied = gnu_patch.result_of(program, patches, before, undo=False)
    if patches[0].encodings and (complaint is not None or applied != after):
        return _undecoded(patches[0], is_silent=complaint is None)
    if complaint is not None:
        message = f"not portable: GNU patch cannot apply it ({complaint})"
        hint = "have the Dockerfile use `fork apply` or `git apply`, or make the patch plainer"
        return Problem(patches[0], "not-portable", message, hint)
    if differing := changes_between(after, applied):
        message = f"GNU patch gives a different {next(iter(differing))}, and reports no error"
        hint = f"take any quoted diff out of its header, or {_REWRITE}"
        return Problem(patches[0], "gnu-differs", message, hint)
    if any(patch.name in flawed for patch in patches):
        return None
    complaint, reverted = reverting.result()
    if complaint is not None or reverted != before:
        message = f"not portable: GNU patch cannot revert it ({complaint or 'files differ'})"
        return Problem(patches[0], "not-portable", message, "take it off with `fork revert`")
    return None


def _undecoded(patch: Patch, *, is_silent: bool) -> Problem:
    message = f"it is saved in {' and '.join(patch.encodings)}, which GNU patch"
    hint = "`fork refresh` saves it as plain text"
    if is_packed(patch.data):
        hint = "unpack it, or have the Dockerfile use `fork apply`"
    if is_silent:
        return Problem(patch, "gnu-differs", f"{message} misreads without an error", hint)
    return Problem(patch, "not-portable", f"not portable: {message} cannot read", hint)


def _file_used_as_folder(files: Tree) -> str | None:
    return next((parent for path in files for parent in parents(path) if parent in files), None)
