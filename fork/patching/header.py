"""The free text above a patch's first diff."""

import re

_SEARCHED = 65536
_TITLE_FIELD = re.compile(r"^(?:Subject|Description):[ \t]*(.*(?:\n[ \t]+\S.*)*)", re.I | re.M)
_PATCH_TAG = re.compile(r"^\[[^]]*\bPATCH[^]]*\]\s*")
_NOT_A_TITLE = re.compile(
    r"(From|commit) [0-9a-f]{7,}|---|===|#!"
    r"|(From|Date|Author|AuthorDate|Commit|CommitDate|Merge|Origin|Bug\S*|Forwarded|Last-Update"
    r"|Upstream[\w -]*|CVE|[\w-]+-by):",
    re.IGNORECASE,
)


def subject_of(header: str) -> str:
    """A mail's subject, a Debian description's first line, or else the first line of prose."""
    header = header[:_SEARCHED]
    if field := _TITLE_FIELD.search(header):
        is_mail = field[0].lower().startswith("subject")
        title = field[1] if is_mail else field[1].strip().partition("\n")[0]
        return _PATCH_TAG.sub("", decoded(" ".join(title.split())))
    lines = (line.strip("# \t") for line in header.split("\n") if not line.startswith("#!"))
    return next((line for line in lines if line and not _NOT_A_TITLE.match(line)), "")


def decoded(field: str) -> str:
    """Mail spells what is not ASCII as =?UTF-8?q?...?=."""
    if "=?" not in field:
        return field
    from email.errors import MessageError
    from email.header import decode_header, make_header

    try:
        return str(make_header(decode_header(field))).encode(errors="replace").decode()
    except (MessageError, LookupError, ValueError):
        return field
