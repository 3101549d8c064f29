"""Finds patches, present or gone, by name, by pull request or by commit."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from fork.errors import BadInput
from fork.operations.lives import PatchLog
from fork.overlay.series import find_name, matches
from fork.overlay.upstream_map import Ref, parse_ref

_DIFF = re.compile(rb"^(?:diff |--- \S|Index: )", re.MULTILINE)


def search(
    text: str, lives: dict[str, PatchLog], read: Callable[[PatchLog], bytes]
) -> list[PatchLog]:
    """A name comes first. One upstream change may stand behind several patches."""
    named = matches(text, lives)
    if len(named) != 1 and (wanted := _as_ref(text)):
        found = [life for life in lives.values() if any(_same(wanted, r) for r in _refs(life))]
        found = found or [life for life in lives.values() if _header_cites(read(life), wanted)]
        if found:
            return found
        if not named:
            what = "pull request" if wanted.kind == "pull" else "commit"
            raise BadInput(
                f"no patch in the series or the ledger comes from {what} {wanted.value}",
                hint="`fork ledger` lists every event; `fork contains REF TAG` asks the upstream",
            )
    return [lives[find_name(text, lives, among="the series or the ledger")]]


def _as_ref(text: str) -> Ref | None:
    """Seven digits or more are a commit id, and 0005 is the start of a patch's name."""
    number = re.fullmatch(r"(?:#|(?=[1-9][0-9]{0,5}$))([0-9]+)", text)
    with suppress(BadInput):
        ref = parse_ref(f"pr:{number[1]}" if number else text)
        return None if ref.kind == "none" else ref
    return None


def _refs(life: PatchLog) -> Iterator[Ref]:
    words = set(life.refs)
    for _, mention in life.moments:
        words.update(mention.refs, mention.commits, [mention.via] if mention.via else [])
    for word in words:
        with suppress(BadInput):
            yield parse_ref(word)


def _same(one: Ref, other: Ref) -> bool:
    if one.kind != other.kind or len({one.project, other.project} - {None}) > 1:
        return False
    if one.kind == "pull":
        return one.value == other.value
    return one.value.startswith(other.value) or other.value.startswith(one.value)


def _header_cites(patch: bytes, ref: Ref) -> bool:
    """A patch that is mapped to a commit often names its pull request only in its title."""
    header = _DIFF.split(patch, maxsplit=1)[0].decode(errors="replace")
    if ref.kind == "pull":
        pattern = rf"(?:\(#|\bPR:? ?#?|/pull/|/merge_requests/){ref.value}\b"
    else:
        pattern = rf"\b{ref.value}[0-9a-f]*\b"
    return re.search(pattern, header, re.IGNORECASE) is not None
