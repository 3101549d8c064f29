"""Reads what a patch says of one file, in git's form or as a plain unified diff."""

import re
from collections.abc import Sequence

from fork.git.files import EXECUTABLE, REGULAR, SUBMODULE, SYMLINK
from fork.patching.model import FileDiff, Hunk, Side
from fork.patching.parse.binary import read_block
from fork.patching.parse.hunks import Cursor, read_hunks
from fork.patching.paths import BadName, name_in_label, names_in_git_line, path_of, unquote

_GIT_FACT = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|rename from|rename to|copy from|copy to"
    rb"|similarity index|dissimilarity index|index) "
)
_INDEX = re.compile(rb"([0-9a-f]+)\.\.([0-9a-f]+)(?: ([0-7]+))?")
_LABELS = re.compile(rb"--- .*\n\+\+\+ ")
_NamePair = tuple[bytes | None, bytes | None]


def read_plain_diff(cursor: Cursor, strip: int, start: int) -> FileDiff:
    line = cursor.line
    labels, hunks, hides_line_ends = _read_text(cursor)
    old, new = _plain_paths(labels, strip)
    sides = Side(old, may_be_absent=_starts_from_nothing(hunks)), Side(new)
    return FileDiff(*sides, hunks, line, (start, cursor.offset), hides_line_ends=hides_line_ends)


def read_git_diff(cursor: Cursor, strip: int) -> FileDiff:
    line, start = cursor.line, cursor.offset
    pair = names_in_git_line(cursor.take().removeprefix(b"diff --git "), strip)
    facts = {}
    while fact := _GIT_FACT.match(cursor.peek()):
        facts[fact[1].decode()] = cursor.take()[fact.end() :]
    labels: _NamePair | None = None
    hunks: Sequence[Hunk] = ()
    forward = backward = None
    hides_line_ends = False
    if _LABELS.match(cursor.data, cursor.offset):
        labels, hunks, hides_line_ends = _read_text(cursor)
    elif cursor.sees(b"GIT binary patch"):
        cursor.take()
        forward, backward = read_block(cursor), read_block(cursor)
    elif cursor.sees(b"Binary files "):
        raise binary_stub(cursor)

    old_path, new_path = _git_paths(facts, labels or pair, strip)
    index = _INDEX.match(facts.get("index", b""))
    old_blob, new_blob, same_mode = index.groups(b"") if index else (b"", b"", b"")
    is_rename, is_copy = "rename from" in facts, "copy from" in facts
    # Other programs write git's form too, and name a new or a deleted file on both sides.
    may_create = _starts_from_nothing(hunks) and not (old_blob.strip(b"0") or is_rename or is_copy)
    if old_path and set(new_blob) == set(b"0") and hunks and not any(hunk.new for hunk in hunks):
        new_path = None
    old_mode = facts.get("old mode") or facts.get("deleted file mode") or same_mode
    new_mode = facts.get("new mode") or facts.get("new file mode") or same_mode
    old = Side(old_path, _mode(old_mode, cursor, line), old_blob.decode(), backward)
    old = old._replace(may_be_absent=may_create and old_path is not None)
    new = Side(new_path, _mode(new_mode, cursor, line), new_blob.decode(), forward)
    if not (hunks or forward or _needs_no_content(old, new, is_rename or is_copy)):
        raise cursor.error("the changes to this file are missing", line=line)
    if forward and not index:
        raise cursor.error("the binary patch lacks its index line", line=line)
    diff = FileDiff(old, new, hunks, line, (start, cursor.offset), True, is_rename, is_copy)
    return diff._replace(hides_line_ends=hides_line_ends)


def binary_stub(cursor: Cursor) -> Exception:
    """The error for a "Binary files ... differ" line, which stands where the data should be."""
    return cursor.error(
        "the patch says that binary files differ, but does not hold their data",
        "make the patch again with `git diff --binary`",
    )


def _read_text(cursor: Cursor) -> tuple[_NamePair, list[Hunk], bool]:
    """The two names, the hunks, and whether saving them has hidden their lines' own ends."""
    line = cursor.line
    old_label = cursor.take()[4:]
    strip_cr = cursor.peek().endswith(b"\r\n")
    new_label = cursor.take()[4:]
    if not (hunks := read_hunks(cursor, strip_cr=strip_cr)):
        raise cursor.error("no hunk that changes anything follows these file names", line=line)
    has_old, has_new = any(hunk.old for hunk in hunks), any(hunk.new for hunk in hunks)
    old = name_in_label(old_label, has_lines=has_old)
    new = name_in_label(new_label, has_lines=has_new)
    if (old is None and has_old) or (new is None and has_new):
        raise cursor.error("a hunk has lines on the side where there is no file", line=line)
    # A tool that adds a CR to every line leaves two where the file had one, and so hides nothing.
    lines = (text for hunk in hunks for text in (*hunk.old, *hunk.new))
    return (old, new), hunks, strip_cr and not any(text.endswith(b"\r\n") for text in lines)


def _starts_from_nothing(hunks: Sequence[Hunk]) -> bool:
    return len(hunks) == 1 and not hunks[0].old and hunks[0].old_start == 0


def _plain_paths(labels: _NamePair, strip: int) -> tuple[str | None, str | None]:
    """Either name may be that of a backup copy somewhere else, so one usable name is enough."""
    paths, faults = [], []
    for name in filter(None, labels):
        try:
            paths.append(path_of(name, strip))
        except BadName as fault:
            faults.append(fault)
    if not paths:
        raise faults[-1] if faults else _unnamed()
    return (None if labels[0] is None else paths[0], None if labels[1] is None else paths[-1])


def _git_paths(
    facts: dict[str, bytes], pair: _NamePair | None, strip: int
) -> tuple[str | None, str | None]:
    for kind in ("rename", "copy"):
        ends = [facts[key] for key in (f"{kind} from", f"{kind} to") if key in facts]
        if len(ends) == 1:
            raise _unnamed()
        if ends:  # these names have no a/ and b/
            source, target = (path_of(unquote(end), max(strip - 1, 0)) for end in ends)
            return source, target
    old, new = pair or (None, None)
    old = None if "new file mode" in facts else old
    new = None if "deleted file mode" in facts else new
    if old is None and new is None:
        raise _unnamed()
    return (
        None if old is None else path_of(old, strip),
        None if new is None else path_of(new, strip),
    )


def _unnamed() -> BadName:
    return BadName("this diff does not say which file it changes", "make the patch again")


def _mode(text: bytes, cursor: Cursor, line: int) -> int | None:
    if not text:
        return None
    if not re.fullmatch(rb"100[0-7]{3}|120000|160000", text.strip()):
        raise cursor.error("this diff states a file mode that git does not have", line=line)
    mode = int(text, 8)
    if mode == SUBMODULE:
        raise cursor.error(
            "the patch changes a submodule, which is not a file",
            "take that part out, and keep a series of its own for the submodule",
            line,
        )
    return mode if mode == SYMLINK else EXECUTABLE if mode & 0o100 else REGULAR


def _needs_no_content(old: Side, new: Side, moves: bool) -> bool:
    """A rename, a change of mode or an empty file; not a diff that was cut off after its head."""
    if old.path is None or new.path is None:
        blob = old.blob if new.path is None else new.blob
        return not blob or blob.startswith(("e69de29", "473a0f4"))  # the empty blob's two ids
    return old.blob == new.blob and (moves or old.mode != new.mode)
