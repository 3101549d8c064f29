"""Reads a patch strictly, as bytes: whatever could be dropped or misread is an error."""

import re
from codecs import BOM_UTF8

from fork import limits
from fork.errors import BadInput
from fork.patching.model import FileDiff, Omission, Patch
from fork.patching.parse.encodings import decode
from fork.patching.parse.files import binary_stub, read_git_diff, read_plain_diff
from fork.patching.parse.hunks import Cursor
from fork.patching.paths import BadName

_LANDMARK = re.compile(
    rb"""(?:^|(?<=\A\xef\xbb\xbf))(?:
        (?P<git>diff\ --git\ )
      | (?:Index:\ .*\n)?(?:={9,}\r?\n)?(?:diff\ (?!--git\ ).*\n)?(?P<plain>---\ .*\n\+\+\+\ )
      | (?P<stub>Binary\ files\ .*\ differ\r?$)
      | (?P<context>\*{15}.*\n\*\*\*\ \d)
      | (?P<combined>diff\ --(?:cc|combined)\ )
      | (?P<omission>(?:Only\ in\ \S+:\ .+|(?:Files|Symbolic\ links)\ \S+\ and\ \S+\ differ
          | File\ .+\ is\ a\ .+\ while\ file\ .+|Binary\ file\ .+\ has\ changed
          | Cannot\ display:\ file\ marked\ as\ a\ binary\ type\.)\r?$)
      | (?P<stray>@@\ -\d|GIT\ binary\ patch\r?$)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_REFUSALS = {
    "context": ("this is a context diff", "convert it with `filterdiff --format=unified`"),
    "combined": ("this is a merge's combined diff", "use `git diff MERGE^ MERGE` instead"),
    "stray": (
        "this hunk belongs to no file",
        "restore the --- and +++ lines above it, or correct the counts of the hunk before it",
    ),
}


def read_patch(
    data: bytes, *, name: str, strip: int = 1, reverse: bool = False, file: str | None = None
) -> Patch:
    file = file or name
    text, encodings = (data, []) if len(data) > limits.PATCH_BYTES else decode(data, file)
    if len(text) > limits.PATCH_BYTES:
        raise BadInput(
            f"the patch is over the limit of {limits.PATCH_BYTES // limits.MIB} MiB",
            hint="split it, or keep large files outside the series",
            file=file,
        )
    diffs, omissions = _read_diffs(Cursor(text, file), strip)
    if not diffs:
        fault = "holds no unified diff" if text.removeprefix(BOM_UTF8) else "is empty"
        hint = "make it with `git diff`, `git format-patch` or `diff -u`"
        raise BadInput(f"the patch {fault}", hint=hint, file=file, line=1)
    if reverse:
        diffs = [diff.flipped() for diff in reversed(diffs)]
    diffs = [_recounted(diff) for diff in diffs]
    return Patch(name, data, strip, reverse, file, diffs, text, encodings, omissions)


def reread(patch: Patch, data: bytes) -> Patch:
    """The same entry of the series with other bytes."""
    if data == patch.data:
        return patch
    return read_patch(
        data, name=patch.name, strip=patch.strip, reverse=patch.reverse, file=patch.file
    )


def _read_diffs(cursor: Cursor, strip: int) -> tuple[list[FileDiff], list[Omission]]:
    diffs, omissions = [], []
    while found := _LANDMARK.search(cursor.data, cursor.offset):
        kind = str(found.lastgroup)
        cursor.offset = found.start(kind)
        line = cursor.line
        try:
            if kind == "git":
                diffs.append(read_git_diff(cursor, strip))
            elif kind == "plain":
                diffs.append(read_plain_diff(cursor, strip, found.start()))
            elif kind == "omission":
                omissions.append(Omission(line, cursor.take().decode(errors="replace")))
            else:
                raise binary_stub(cursor) if kind == "stub" else cursor.error(*_REFUSALS[kind])
        except BadName as fault:
            raise cursor.error(fault.message, fault.hint, line) from None
    return diffs, omissions


def _recounted(diff: FileDiff) -> FileDiff:
    """Hunks in order, each knowing where it ends up: in an edited patch that number is stale."""
    hunks, growth = [], 0
    for hunk in sorted(diff.hunks, key=lambda hunk: hunk.old_start):
        new_start = max(hunk.old_start + growth, 0)
        hunks.append(hunk if hunk.new_start == new_start else hunk._replace(new_start=new_start))
        growth += len(hunk.new) - len(hunk.old)
    return diff._replace(hunks=hunks)
