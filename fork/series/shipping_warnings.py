"""Warnings that what ships may differ from what was checked: converted or git-ignored files."""

import os
from collections.abc import Iterable, Iterator, Sequence

from fork.errors import Refused
from fork.git.attributes import attributes_of, conversion_of
from fork.git.files import LFS_POINTER, Tree
from fork.git.repository import Repository
from fork.git.runner import run_git
from fork.git.user.repo import top_folder
from fork.overlay.overlay import EVENTS_FOLDER, Overlay
from fork.patching.model import Patch, paths_of

_MOST_SHOWN = 10


def omission_warnings(patches: Iterable[Patch]) -> Iterator[Refused]:
    for patch in patches:
        if patch.omissions:
            yield Refused(
                "diff left changes out of this patch",
                details=[omission.text for omission in patch.omissions[:_MOST_SHOWN]],
                hint="make it again with `diff -ruN` or `git diff --binary`, or delete these lines",
                file=patch.file,
                line=patch.omissions[0].line,
            )


def conversion_warnings(
    repository: Repository, pin: str, patches: Sequence[Patch], tree: Tree
) -> Iterator[Refused]:
    """Patches are judged on git's blobs, and applied to a release. `tree` has the pin's files."""
    paths = paths_of(patches) & tree.keys()
    attributes = attributes_of(repository, pin, paths)
    for patch in patches:
        for diff in patch.diffs:
            path = diff.old.path or ""
            if not path and diff.hunks and diff.hunks[0].new[0].startswith(LFS_POINTER):
                message = f"it adds {diff.new.path} as a Git LFS pointer, and not the file itself"
                hint = "put the real file in its place with `fork checkout`"
                yield Refused(message, hint=hint, file=patch.file, line=diff.line)
            conversion = path in paths and conversion_of(attributes[path], tree[path].data)
            if not conversion or (diff.hides_line_ends and "CRLF" in conversion):
                continue
            hint = "a patch that fits one may not fit the other; see that the build patches git's"
            if "CRLF" in conversion:
                hint = (
                    "save the whole patch with CRLF (`unix2dos`); `fork apply` then fits it to both"
                )
            message = f"by upstream's .gitattributes, {path} {conversion}"
            yield Refused(message, hint=hint, file=patch.file, line=diff.line)


def ignore_warnings(overlay: Overlay) -> Iterator[Refused]:
    """For the overlay's files that `git add` would pass over, by any rule of the user's."""
    if top_folder(overlay.root.absolute()) is None:
        return
    paths = [overlay.paths.series, overlay.paths.map]
    paths += map(overlay.patch_path, overlay.series.entries)
    kept = (overlay.root / EVENTS_FOLDER).rglob("*.*")
    paths += sorted(path.relative_to(overlay.root).as_posix() for path in kept)
    found = run_git(
        *("check-ignore", "-z", "--stdin"),
        cwd=overlay.root,
        stdin=b"".join(os.fsencode(f"./{path}\0") for path in paths),
        env={"GIT_LITERAL_PATHSPECS": "0"},
        ok=None,
        user_config=True,
    )
    if ignored := [path.removeprefix("./") for path in os.fsdecode(found.stdout).split("\0")[:-1]]:
        yield Refused(
            "git ignores files of the overlay, so a commit would lack them",
            details=ignored[:_MOST_SHOWN],
            hint=f"`git check-ignore -v {ignored[0]}` shows the rule; exempt them with a `!` line",
        )
