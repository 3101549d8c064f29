"""Finds patches in the ledger by name, by the change that they came from, or by security id."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from fork.errors import BadInput
from fork.ledger.patch_log import PatchLog
from fork.overlay.security_ids import ids_in
from fork.overlay.series import find_name, matches
from fork.overlay.upstream_map import Ref, parse_ref

_DIFF = re.compile(rb"^(?:diff |--- \S|Index: )", re.MULTILINE)


def search(
    text: str, logs: dict[str, PatchLog], read: Callable[[PatchLog], bytes]
) -> list[PatchLog]:
    """The patch that `text` names, or else all that came from that upstream change.

    `read` gives a patch's bytes, whose header may cite the change.
    """
    named = matches(text, logs)
    if (wanted := _as_ref(text)) and (len(named) != 1 or wanted.kind == "security"):
        found = [log for log in logs.values() if any(_same(wanted, r) for r in _refs(log))]
        found = found or [log for log in logs.values() if _header_cites(read(log), wanted)]
        if found:
            return found
        if not named and wanted.kind == "security":
            raise BadInput(
                f"no patch in the series or the ledger fixes {wanted.value}",
                hint=f"`fork add {wanted.value}` backports its fix; if a patch is that fix, "
                f"run `fork map PATCH fixes={wanted.value}`",
            )
        if not named:
            what = "pull request" if wanted.kind == "pull" else "commit"
            raise BadInput(
                f"no patch in the series or the ledger comes from {what} {wanted.value}",
                hint="`fork ledger` lists every event; `fork contains REF TAG` asks the upstream",
            )
    return [logs[find_name(text, logs, among="the series or the ledger")]]


def _as_ref(text: str) -> Ref | None:
    """Seven digits or more are a commit id, and 0005 is the start of a patch's name."""
    number = re.fullmatch(r"(?:#|(?=[1-9][0-9]{0,5}$))([0-9]+)", text)
    with suppress(BadInput):
        ref = parse_ref(f"pr:{number[1]}" if number else text)
        return None if ref.kind == "none" else ref
    return None


def _refs(log: PatchLog) -> Iterator[Ref]:
    words = {*log.refs, *log.fixes}
    for _, entry in log.events:
        words.update(entry.refs, entry.commits, [entry.via] if entry.via else [])
    for word in words:
        with suppress(BadInput):
            yield parse_ref(word)


def _same(one: Ref, other: Ref) -> bool:
    if one.kind != other.kind or len({one.project, other.project} - {None}) > 1:
        return False
    if one.kind != "commit":
        return one.value == other.value
    return one.value.startswith(other.value) or other.value.startswith(one.value)


def _header_cites(patch: bytes, ref: Ref) -> bool:
    """A patch that is mapped to a commit often names its pull request only in its title."""
    header = _DIFF.split(patch, maxsplit=1)[0].decode(errors="replace")
    if ref.kind == "security":
        return ref.value in ids_in(header)
    if ref.kind == "pull":
        pattern = rf"(?:\(#|\bPR:? ?#?|/pull/|/merge_requests/){ref.value}\b"
    else:
        pattern = rf"\b{ref.value}[0-9a-f]*\b"
    return re.search(pattern, header, re.IGNORECASE) is not None
