"""A model that answers differently, or a server that cuts its stream differently, is healthy."""

import itertools
import json
import random

import pytest

from tests.probes.scripted import message, passed, reply
from tests.probes.test_chat import CALLS, CHAT, chat, event, piece, stream, stream_of
from tests.probes.test_stream_errors import EVENTS, replaying


def generate(server, generations, damage=lambda calls: calls):
    """Each request gets the next list of calls, or text if that is empty."""

    def script(seen):
        calls = next(generations)
        if not json.loads(seen.body)["stream"]:
            pieces = [piece(index, *call) for index, call in enumerate(calls)]
            whole = {"content": None if calls else "Which city?", "tool_calls": pieces}
            return reply({"choices": [{"message": whole, "finish_reason": "stop"}]})
        if not calls:
            return reply(stream(event("stop", content="Where to?"), "[DONE]"))
        return reply(stream_of(*(piece(index, *call) for index, call in enumerate(damage(calls)))))

    server.script = script


def freely_worded():
    return ([("search", f'{{"q": "wording {n}"}}'), CALLS[0]] for n in itertools.count())


def sampled():
    chance = random.Random(1)
    return (chance.choice([CALLS, CALLS[:1], CALLS[::-1], []]) for _ in itertools.count())


MODELS = {
    "free wording": freely_worded,
    "other calls, or none": sampled,
    "two workers in turn": lambda: itertools.cycle([CALLS, CALLS[:1]]),
    "a cold cache": lambda: itertools.chain([CALLS[:1]], itertools.repeat(CALLS)),
    "one odd stream": lambda: itertools.chain([CALLS, CALLS[:1]], itertools.repeat(CALLS)),
}


@pytest.mark.parametrize("rounds", [1, 20])
@pytest.mark.parametrize("model", MODELS)
def test_generations_may_differ_even_at_temperature_0(server, send, model, rounds):
    generate(server, MODELS[model]())
    tally = send(chat({"temperature": 0}), rounds)
    assert passed(tally)
    assert tally.requests == tally.completed == len(server.seen)


@pytest.mark.parametrize(
    "damage", [lambda calls: calls[:1], lambda calls: [(name, "{}") for name, _ in calls]]
)
def test_free_wording_does_not_excuse_what_every_stream_loses(server, send, damage):
    generate(server, freely_worded(), damage)
    tally = send(CHAT, rounds=5)
    assert "differs from the unstreamed reply" in message(tally)
    assert tally.requests == 5 * 2 + 16  # it is looked into once


@pytest.mark.parametrize(
    "expect", [{"same_content": True}, {"tool_calls": [{"name": name} for name, _ in CALLS]}]
)
def test_what_a_probe_expects_must_hold_every_time(server, send, expect):
    generate(server, MODELS["one odd stream"]())
    tally = send(chat(expect=expect), rounds=3)
    assert (tally.wrong_rounds, tally.requests) == (1, 6)


def test_a_recorded_stream_may_come_with_its_deltas_merged(server, send, tmp_path):
    name, arguments = CALLS[0]
    recorded = stream(
        event(role="assistant", content=None),
        *(event(content=word) for word in ("Let ", "me ", "see")),
        event(tool_calls=[piece(0, name, "")]),
        *(event(tool_calls=[piece(0, arguments=letter)]) for letter in arguments),
        event("tool_calls"),
        "[DONE]",
    )
    probe = replaying(tmp_path, recorded, bodies=True)
    whole = {"role": "assistant", "content": "Let me see", "tool_calls": [piece(0, *CALLS[0])]}
    server.script = reply(stream(event("tool_calls", **whole), "[DONE]"), content_type=EVENTS)
    assert passed(send(probe))
    for loss in ({"content": "Let see"}, {"tool_calls": [piece(0, name, "")]}):
        damaged = stream(event("tool_calls", **whole | loss), "[DONE]")
        server.script = reply(damaged, content_type=EVENTS)
        assert "differs from the recorded one" in message(send(probe))
