"""How soon a stream's first token came, and how fast the others followed."""

from bisect import bisect_left
from typing import Any

from fork.gate.http.messages import Reply
from fork.gate.probes.expect import parse
from fork.gate.probes.protocol import Generation, Wrong

_GENERATED = ("content", "reasoning", "reasoning_content", "refusal", "tool_calls")


def generation_of(reply: Reply, tokens: int | None) -> Generation | None:
    """A server may merge deltas, so they are counted only if neither the stream nor `tokens` says
    how many there were."""
    times, end = [], 0
    for line in reply.body.splitlines(keepends=True):
        end += len(line)
        chunk = _json(line.removeprefix(b"data:"))
        tokens = tokens_in(chunk) or tokens
        if _holds_a_token(chunk):
            times.append(reply.arrivals[bisect_left(reply.arrivals, (end, 0))][1])
    if not times:
        return None
    later, seconds = (tokens or len(times)) - 1, times[-1] - times[0]
    return Generation(times[0], later / seconds if later and seconds else None)


def tokens_of(reply: Reply) -> int | None:
    """The number of tokens that an unstreamed reply reports."""
    return tokens_in(_json(reply.body))


def tokens_in(document: Any) -> int | None:
    match document:
        case {"usage": {"completion_tokens": int(tokens)}} if tokens > 0:
            return tokens
    return None


def _holds_a_token(chunk: Any) -> bool:
    match chunk:
        case {"choices": list(choices)}:
            deltas = (choice.get("delta") for choice in choices if isinstance(choice, dict))
            return any(any(map(each.get, _GENERATED)) for each in deltas if isinstance(each, dict))
    return False


def _json(data: bytes) -> Any:
    try:
        return parse(data.decode(errors="replace"), "it")
    except Wrong:
        return None
