"""Mails as a mail program saves them: in quoted-printable or base64, or with attachments."""

import re
from typing import TYPE_CHECKING

from fork.errors import BadInput

if TYPE_CHECKING:
    from email.message import Message

_MAIL_START = re.compile(rb"^(?=From \S+ .*\d{4}\r?\n[\w-]+:)", re.MULTILINE)
_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?(?P<fields>(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)+)")
_MIME_FIELD = re.compile(rb"^(?:Content-[\w-]+|MIME-Version):.*\n(?:[ \t].*\n)*", re.I | re.M)
_IS_ENCODED = re.compile(
    rb"^Content-T[\w-]+:\s*(?:quoted-printable|base64|multipart/)", re.I | re.M
)
_BARE_EQUALS = re.compile(rb"=(?![0-9A-Fa-f]{2}|[ \t]*\r?\n|\Z)")
_ESCAPED_EQUALS = re.compile(rb"=3D", re.IGNORECASE)
_ASSIGNED_NUMBER = re.compile(rb"\w=(?!0[9CD]|3D|20\r?\n)[0-7][0-9]")  # "x=10" needs no escape
_DIFF = re.compile(rb"^(?:@@ -\d|diff --git )", re.MULTILINE)


def decode_mails(data: bytes, file: str) -> tuple[bytes, str] | None:
    """The mails in plain text, and the encoding's name. None if all of them are plain."""
    mails = _MAIL_START.split(data)
    decoded = [_plain(mail, file) for mail in mails]
    if not (names := [each[1] for each in decoded if each]):
        return None
    texts = (each[0] if each else mail for each, mail in zip(decoded, mails, strict=True))
    return b"".join(texts), names[0]


def _plain(mail: bytes, file: str) -> tuple[bytes, str] | None:
    if not (head := _HEAD.match(mail)) or not _IS_ENCODED.search(head["fields"]):
        return None
    from email import message_from_bytes  # slow to load

    # Mail ends its lines with CRLF, and spells a CR of the patch's own as =0D or in base64.
    is_crlf = head["fields"].endswith(b"\r\n")
    raw = mail[head.start("fields") :]
    message = message_from_bytes(raw.replace(b"\r\n", b"\n") if is_crlf else raw)
    parts = [part for part in message.walk() if not part.is_multipart()]
    bodies = [_body(part, file) for part in parts]
    names = [name for _, name in bodies if name] + ["MIME parts"] * message.is_multipart()
    if not names:
        return None
    texts = [
        text if text.endswith(b"\n") else text + b"\n"
        for part, (text, _) in zip(parts, bodies, strict=True)
        if part.get_content_type() == "text/plain"
        or (part.get_content_type() != "text/html" and _DIFF.search(text))
    ]
    fields = _MIME_FIELD.sub(b"", head["fields"]).replace(b"\r\n", b"\n")
    return fields + b"\n" + b"\n".join(texts), names[0]


def _body(part: "Message", file: str) -> tuple[bytes, str | None]:
    """An archive may decode a mail and leave its header as it was, so the body must agree."""
    encoding = str(part.get("Content-Transfer-Encoding", "")).strip().lower()
    del part["Content-Transfer-Encoding"]
    raw = _bytes_of(part)
    if encoding == "quoted-printable":
        is_escaped, is_bare = _ESCAPED_EQUALS.search(raw), _BARE_EQUALS.search(raw)
        if is_bare and not is_escaped:
            return raw, None
        if is_bare or (not is_escaped and _ASSIGNED_NUMBER.search(raw)):
            raise _damaged(encoding, file)
    if encoding != "quoted-printable" and (encoding != "base64" or _DIFF.search(raw)):
        return raw, None
    part["Content-Transfer-Encoding"] = encoding
    text = _bytes_of(part)
    if part.defects:
        raise _damaged(encoding, file)
    return text, encoding


def _bytes_of(part: "Message") -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""


def _damaged(encoding: str, file: str) -> BadInput:
    hint = "save the mail again as it came, or make the patch again with `git format-patch`"
    return BadInput(
        f"the mail says that it is {encoding}, but does not look it", hint=hint, file=file
    )
