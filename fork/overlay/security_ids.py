"""CVE and GHSA ids: how they are spelt, and which of them a message says that it fixes."""

import re

from fork.errors import BadInput

# Sphinx projects write :cve:`2025-1234` and :ghsa:`xxxx-xxxx-xxxx`.
_ID = (
    r"(?i)(?<![a-z0-9])(?:CVE(?:-|:`(?:CVE-)?)(?P<cve>[0-9]{4}-[0-9]{4,19})"
    r"|GHSA(?:-|:`(?:GHSA-)?)(?P<ghsa>[0-9a-z]{4}(?:-[0-9a-z]{4}){2}))(?![a-z0-9])"
)
_TRAILER = r"(?im)^[ \t#*-]*(?:CVE(?:-ID)?s?|GHSA|Fixes|Closes|Resolves|Security|Advisory|Bug):.*"
_CLAIM = (
    r"(?i)\b(?:fix(?:e[sd]|ing)?|address(?:e[sd])?|resolve[sd]?|close[sd]|mitigates?|assigned"
    r"|this is|tracked as)\W+(?:(?:the|issue|vulnerability)\W+)*(?:\W*(?:and )?"
    r"(?:CVE|GHSA)-[\w-]+)+"
)
_DISCLAIMER = (
    r"(?i)\b(?:un(?:affected|related)|not (?:\w+ )?(?:affect|vulnerab|relat|fix|address)\w*"
    r"|n[o']t (?:affect|fix|apply|CVE|GHSA)|similar to|(?:un)?like (?:CVE|GHSA)|revert"
    r"|regress|follow.?up|prepar\w* (?:for|to)\b|partial(?:ly)? (?:fix|address|mitigat)"
    r"|(?:remov|drop|disabl|undo)\w* (?:\S+ ){0,2}(?:fix|workaround|mitigation)\b)"
    r"|^(?:\S+: )?(?:add\w* (?:\w+ ){0,2})?(?:tests?|reproducer)(?: cases?)? for\b"
)
_QUOTED_TITLE = r"\b[0-9a-f]{7,64} \(.*\)"  # of the commit that a `Fixes:` line blames


def as_id(text: str) -> str | None:
    """`text` as scanners spell it, if it is one id."""
    return ids_in(text)[0] if re.fullmatch(_ID, text) else None


def parse_ids(text: str, *, file: str | None = None, line: int | None = None) -> list[str]:
    """The ids that a user typed, with commas between them."""
    found = []
    for word in text.strip(", ").split(","):
        if not (spelt := as_id(word.strip())):
            hint = "write CVE-2025-1234 or GHSA-xxxx-xxxx-xxxx, with commas between several"
            raise BadInput(f"'{word}' is no security id", hint=hint, file=file, line=line)
        found.append(spelt)
    return found


def ids_in(text: str) -> list[str]:
    """Every id that a text names, once each."""
    lower = text.lower()
    if "cve" not in lower and "ghsa" not in lower:
        return []
    found = (f"CVE-{cve}" if cve else f"GHSA-{ghsa}" for cve, ghsa in re.findall(_ID, lower))
    return list(dict.fromkeys(found))


def declared_ids(subject: str, body: str) -> list[str]:
    """The ids in a subject or in a header such as `CVE:`. One in the prose may be an aside."""
    lines = (re.sub(_QUOTED_TITLE, "", line) for line in re.findall(_TRAILER, body))
    trailers = [line for line in lines if not re.search(_DISCLAIMER, line)]
    return ids_in("\n".join(trailers if re.search(_DISCLAIMER, subject) else [subject, *trailers]))


def claimed_ids(subject: str, body: str) -> list[str]:
    """The declared ids, and those that stand alone on a line or after a word such as "fixes"."""
    if re.match(r"(?i)\W*revert\b", subject):
        return []
    sentences = re.split(r"\n\n|(?<=[.!?])\s", re.sub(_QUOTED_TITLE, "", body))
    claims = [c for s in sentences if not re.search(_DISCLAIMER, s) for c in re.findall(_CLAIM, s)]
    alone = [word for line in body.split("\n") if as_id(word := line.strip(" \t\r.()[]*-"))]
    return ids_in(" ".join([*declared_ids(subject, body), *claims, *alone]))
