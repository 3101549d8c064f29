"""File names as diffs spell them, and the rule that keeps them inside the tree."""

import os
import re

_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_DATE_AFTER_SPACES = re.compile(
    rb" (?:\d{4}-\d\d-\d\d \d\d:\d\d|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \w{3} [ \d]?\d \d\d:)"
)
_NO_FILE = re.compile(rb"(?:[ab]/)?/dev/null|[ab]/dev/null|nul|NUL")
# `diff -N` dates a file that does not exist at the epoch, in local time. BSD's gives no zone.
_NEAR_EPOCH = re.compile(
    rb"(?:1970-01-01|Thu Jan +0?1|0?1 Jan 1970|(?P<eve>1969-12-31|Wed Dec 31|31 Dec 1969))"
    rb" (?P<hours>\d\d):(?P<minutes>\d\d):00(?:\.0+)?(?: 1970| 1969)?"
    rb"(?: (?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d))?"
)
_ZONES = range(-12 * 60, 14 * 60 + 1, 15)  # in minutes
_SUBVERSION_ABSENT = (b"(nonexistent)", b"(revision 0)")
_LONGEST_PATH = 4096  # Linux's PATH_MAX


class BadName(Exception):
    """A file name that cannot be used. The parser adds the patch's file and line."""

    def __init__(self, message: str, hint: str) -> None:
        self.message = message
        self.hint = hint


def name_in_label(label: bytes, *, has_lines: bool) -> bytes | None:
    """The name after `---` or `+++`; None where the file is said not to exist. One that
    `has_lines` in the diff exists whatever its date, which a reproducible build may have zeroed."""
    if quoted := re.match(_QUOTED, label):
        name, date = unquote(quoted[0]), label[quoted.end() :]
    elif b"\t" in label:
        name, _, date = label.partition(b"\t")
    else:
        dated = _DATE_AFTER_SPACES.search(label)
        end = dated.start() if dated else len(label)
        name, date = label[:end].strip(b" "), label[end:]
    is_marked = date.strip().endswith(_SUBVERSION_ABSENT) or _is_epoch(date.strip())
    return None if _NO_FILE.fullmatch(name) or (is_marked and not has_lines) else name


def names_in_git_line(pair: bytes, strip: int) -> tuple[bytes, bytes] | None:
    """The two names after `diff --git`. Names with spaces are split where the halves agree."""
    if len(pair) > 8 * _LONGEST_PATH:  # two names, with up to four characters for a quoted byte
        return None
    if plain := re.fullmatch(rb"(%s|[^ ]+) (%s|[^ ]+)" % (_QUOTED, _QUOTED), pair):
        return unquote(plain[1]), unquote(plain[2])
    for space in re.finditer(b" ", pair[:_LONGEST_PATH]):
        old, new = pair[: space.start()], pair[space.end() :]
        if old.split(b"/", strip)[-1] == new.split(b"/", strip)[-1]:
            return old, new
    return None


def unquote(name: bytes) -> bytes:
    if not re.fullmatch(_QUOTED, name):
        return name
    return re.sub(rb"\\([0-3][0-7]{2}|.)", _unescape, name[1:-1])


def path_of(name: bytes, strip: int) -> str:
    """`name` less `strip` leading folders, as a path that cannot leave the tree."""
    shown = name[:200].decode(errors="replace")
    parts = re.split(rb"/+", name)[strip:]
    if not any(part not in (b"", b".") for part in parts):
        raise BadName(
            f"-p{strip} leaves nothing of the path '{shown}'",
            "put the right -pN after the patch's name in the series; -p0 keeps the whole path",
        )
    if not parts[0] or b".." in parts:
        raise BadName(
            f"the path '{shown}' leads outside the tree", "name files from the top of the tree"
        )
    if any(part.lower().rstrip(b". ") == b".git" for part in parts):
        raise BadName(f"the path '{shown}' leads into .git", "take that file out of the patch")
    if b"\0" in name or len(name) > _LONGEST_PATH:
        raise BadName("a path is too long or holds a NUL byte", "correct the path")
    return os.fsdecode(b"/".join(part for part in parts if part not in (b"", b".")))


def parents(path: str) -> list[str]:
    """The folders above `path`, outermost first."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])


def _is_epoch(date: bytes) -> bool:
    if not (near := _NEAR_EPOCH.fullmatch(date)):
        return False
    local = int(near["hours"]) * 60 + int(near["minutes"]) - (24 * 60 if near["eve"] else 0)
    if not near["sign"]:
        return local in _ZONES
    zone = int(near["zone_hours"]) * 60 + int(near["zone_minutes"])
    return local == (-zone if near["sign"] == b"-" else zone)
