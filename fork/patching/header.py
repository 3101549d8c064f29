"""The free text above a patch's first diff, and the commit message that it stands for."""

import re

_SEARCHED = 65536  # a subject is near the top, and a header can be of any size
_TITLE_FIELD = re.compile(r"^(?:Subject|Description):[ \t]*(.*(?:\n[ \t]+\S.*)*)", re.I | re.M)
_AUTHOR_FIELD = re.compile(r"^(?:From|Author):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_PATCH_TAG = re.compile(r"^\[[^]]*\bPATCH[^]]*\]\s*")
_NOT_A_TITLE = re.compile(
    r"(From|commit) [0-9a-f]{7,}|---|===|#!"
    r"|(From|Date|Author|AuthorDate|Commit|CommitDate|Merge|Origin|Bug\S*|Forwarded|Last-Update"
    r"|Upstream[\w -]*|CVE|[\w-]+-by):",
    re.IGNORECASE,
)
_TRAILER = "Fork-Patch"
_TRAILER_LINE = re.compile(rf"^{_TRAILER}:[ \t]*(\S+)(?: ([0-9a-f]{{12}})\b)?[ \t]*\n?", re.M)
_MAIL = re.compile(
    r"(?P<above>(?:(?:From |[\w-]+:|[ \t]+\S).*\n)*?Subject:[ \t]*(?:\[[^]\n]*PATCH[^]\n]*\] ?)?)"
    r".*\n(?:[ \t]+\S.*\n)*"
    r"(?P<below>(?:[\w-]+:.*\n(?:[ \t]+\S.*\n)*)*)"
    r"(?P<body>(?:.*\n)*?)(?P<tail>---\n(?:.*\n)*)?"
)
# What GNU patch, git or our own reader would take for the start of a diff, even when indented.
_DIFF_START = (
    r"[ \tX]*(?:diff -|--- \S|\+\+\+ \S|\*\*\* \d|@@ -\d|Index: |Prereq: |GIT binary patch"
    r"|(?:Binary files|Files|Symbolic links) .* differ$|Only in \S+: )"
)
_DIFF_LIKE = re.compile(rf"^(?=(?:> )*{_DIFF_START})", re.MULTILINE)
# In a mail, `---` ends the message. A line that is quoted already gets one more mark, so that
# taking one off gives the message back.
_ENDS_A_MESSAGE = re.compile(rf"^(?=(?:> )*(?:{_DIFF_START}|---[ \t]*$))", re.MULTILINE)
_QUOTED = re.compile(rf"^> (?=(?:> )*(?:{_DIFF_START}|---[ \t]*$))", re.MULTILINE)


def subject_of(header: str) -> str:
    """A mail's subject, a Debian description's first line, or else the first line of prose."""
    header = header[:_SEARCHED]
    if field := _TITLE_FIELD.search(header):
        is_mail = field[0].lower().startswith("subject")
        title = field[1] if is_mail else field[1].strip().partition("\n")[0]
        return _PATCH_TAG.sub("", _decoded(" ".join(title.split())))
    lines = (line.strip("# \t") for line in header.split("\n") if not line.startswith("#!"))
    return next((line for line in lines if line and not _NOT_A_TITLE.match(line)), "")


def message_of(header: str, name: str) -> str:
    """The commit message for a header: all of a plain one, or a mail's subject and body."""
    subject, mail = subject_of(header) or name, _MAIL.fullmatch(header)
    body = _QUOTED.sub("", mail["body"] if mail else header).strip("\n")
    if not mail and body.partition("\n")[0].strip() == subject:
        body = body.partition("\n")[2].strip("\n")
    return f"{subject}\n\n{body}".rstrip() + "\n"


def with_trailer(message: str, name: str, digest: str = "") -> str:
    """The message with a trailer that names the patch which the commit stands for, and perhaps
    the version of it."""
    return f"{message}\n{_TRAILER}: {name} {digest[:12]}".rstrip() + "\n"


def names_in(message: str) -> list[str]:
    """The patches that a commit message's trailers name."""
    return list(versions_in(message))


def versions_in(message: str) -> dict[str, str]:
    """The same, each with the start of its digest, or an empty string."""
    return dict(_TRAILER_LINE.findall(message))


def says_the_same(one: str, other: str) -> bool:
    """Are two messages equal, but for trailers and what git tidies: comments and blanks?"""
    first, second = (re.sub(r"(?m)^#.*", "", _TRAILER_LINE.sub("", text)) for text in (one, other))
    return first.split() == second.split()


def reworded(header: str, message: str) -> str:
    """`header` saying `message` instead. A mail keeps its other fields and its notes."""
    text = _TRAILER_LINE.sub("", message).rstrip()
    if not (mail := _MAIL.fullmatch(header)):
        return _DIFF_LIKE.sub("> ", text).strip() + "\n\n"
    subject, _, body = text.strip().partition("\n\n")
    body = _ENDS_A_MESSAGE.sub("> ", body)
    body = body.strip("\n") and body.strip("\n") + "\n"
    return (
        f"{mail['above']}{' '.join(subject.split())}\n{mail['below']}\n{body}{mail['tail'] or ''}"
    )


def author_of(header: str) -> tuple[str | None, int | None]:
    """Who wrote it, as "Name <address>", and when, as far as the header says."""
    from email.utils import mktime_tz, parseaddr, parsedate_tz  # slow to load

    field = _AUTHOR_FIELD.search(header)
    who = " ".join(field[1].split()) if field else ""
    # git allows what mail does not, as in `Doe, Jo <1+bot[bot]@example.com>` and `root <root>`.
    as_in_git = re.fullmatch(r'(?!".*" <)([^<>]*)<([^<>]*)>', who)
    name, address = (
        re.sub(r"[<>\0\r\n]", "", _decoded(part)).strip()
        for part in (as_in_git.groups() if as_in_git else parseaddr(who))
    )
    when = re.search(r"^Date:(.*)", header, re.MULTILINE)
    date = parsedate_tz(when[1]) if when else None
    time = mktime_tz(date) if date and _is_plausible(date) else None
    is_named = "@" in address or (as_in_git and name)
    return f"{name or address} <{address}>" if is_named else None, time


def credited(header: str, author: str) -> str:
    """`header` naming another author."""
    return _AUTHOR_FIELD.sub(lambda field: f"{field[0].partition(':')[0]}: {author}", header, 1)


def zone_of(header: str) -> str:
    """The time zone of its date, as git writes one."""
    zone = re.search(r"^Date:.* ([-+](?:0\d|1[0-3])[0-5]\d|\+1400)\b", header, re.MULTILINE)
    return zone[1] if zone else "+0000"


def _decoded(field: str) -> str:
    """Mail spells what is not ASCII as =?UTF-8?q?...?=."""
    if "=?" not in field:
        return field
    from email.errors import MessageError
    from email.header import decode_header, make_header

    try:
        return str(make_header(decode_header(field))).encode(errors="replace").decode()
    except (MessageError, LookupError, ValueError):
        return field


def _is_plausible(date: tuple[int | None, ...]) -> bool:
    """Is this a date that git would accept for a commit?"""
    year, *clock = date[:6]
    return (
        year in range(1971, 2100)
        and all(part in range(62) for part in clock)
        and date[9] in range(-86400, 86400)
    )
