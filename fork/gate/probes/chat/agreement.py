"""Tells a server that damages its streams from a model whose answers merely vary."""

from collections.abc import Callable
from typing import Any

from fork.gate.probes.chat.replies import Answer
from fork.gate.probes.expect import difference, parse

# More requests, streamed and unstreamed each, before a difference is blamed on the server. At worst
# a healthy one picks between two answers at even odds, and is then blamed once in 130,000 times.
_RETRIES = 8
# What is compared, coarsest first: a model that words its arguments freely may still always make
# the same calls.
_ASPECTS: dict[str, Callable[[Answer], Any]] = {
    "tool calls": lambda answer: [call.name for call in answer.calls],
    "names of arguments": lambda answer: [sorted(each) for each in _parsed_arguments(answer)],
    "arguments": lambda answer: _parsed_arguments(answer),
    "has text or calls": lambda answer: bool(answer.calls or answer.content.strip()),
}


# Sends the request again, streamed or not. None if that reply failed by itself.
Ask = Callable[[bool], list[Answer] | None]


class Agreement:
    """What one server has shown so far, so that no difference is looked into twice."""

    def __init__(self) -> None:
        self._varying: set[str] = set()  # aspects in which its unstreamed replies differ
        self._damaged: set[str] = set()  # aspects that its streams never got right

    def is_damaged(self, unstreamed: list[Answer], streamed: list[Answer], ask: Ask) -> bool:
        """True if every unstreamed reply has something that no stream has."""
        suspects = _differing(unstreamed, streamed) - self._varying
        if suspects & self._damaged:
            return True
        # In the order stream, whole, whole, stream: workers that take turns get both kinds.
        for stream in (True, False, False, True) * (_RETRIES // 2):
            if not suspects or (again := ask(stream)) is None:
                return False
            differing = _differing(unstreamed, again)
            if stream:
                suspects &= differing
            else:
                suspects -= differing
                self._varying |= differing
        self._damaged |= suspects
        return bool(suspects)


def _differing(one: list[Answer], other: list[Answer]) -> set[str]:
    return {
        name
        for name, aspect in _ASPECTS.items()
        if difference([*map(aspect, one)], [*map(aspect, other)])
    }


def _parsed_arguments(answer: Answer) -> list[Any]:
    return [parse(call.arguments, "it") for call in answer.calls]
