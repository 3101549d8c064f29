"""Probes sent to a scripted server, one capture for each boot, and then compared."""

import itertools
import json
import time

import pytest

from fork.gate.compare.replies.clock import Clock
from fork.gate.compare.replies.matching import compare_captures
from fork.gate.compare.store import ReplyStore
from tests.probes.scripted import chunked, reply

CHAT = {"repeat": 2, "chat": {"request": {"model": "m"}}, "compare": {}}


@pytest.fixture
def compared(server, prepared, tmp_path):
    def compare(settings, *scripts):
        """The last script is the candidate's."""
        probe, store, captures = prepared(settings), ReplyStore(tmp_path), []
        for server.script in scripts:
            target = server.target._replace(replies=store)
            compare.tally = probe.send(target, probe.probe.repeat)
            captures += compare.tally.captures
        clock = Clock([(time.time(),) * 2])
        groups, uncompared = compare_captures(probe.probe, captures[:2], captures[2:], store, clock)
        return [(each.field, each.request, each.count) for each in groups.differences()], uncompared

    return compare


def model(*pieces, pause=0):
    def stream():
        yield b'data: {"choices": [{"delta": {"role": "assistant", "content": null}}]}\n\n'
        for piece in pieces:
            time.sleep(pause)
            yield b'data: {"choices": [{"delta": {"content": "%s"}}]}\n\n' % piece.encode()
        yield b'data: {"choices": [{"finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'

    whole = {"choices": [{"message": {"content": "Hello"}}], "usage": {"completion_tokens": 5}}
    return lambda seen: chunked(stream()) if json.loads(seen.body)["stream"] else reply(whole)


def test_a_chat_is_compared_streamed_and_whole_and_its_tokens_are_timed(compared):
    usual = model("Hel", "lo")
    request = "POST /v1/chat/completions (streamed)"
    wrong = ("$.choices[*].delta.content", request, 2)
    assert compared(CHAT, usual, usual, model("Hel", "p")) == ([wrong], 0)
    assert compared(CHAT, usual, usual, model("H", "ello", pause=0.05)) == ([], 0)
    tally = compared.tally
    assert 0.049 < tally.first_token.percentiles().p50 < tally.latency.percentiles().p95
    assert tally.tokens_per_second.median() > 0


def test_a_counter_that_requests_race_for_is_noise(compared):
    def counting(*numbers):
        left = iter(numbers)
        return lambda _: reply({"n": next(left)})

    probe = {"repeat": 3, "http": {"path": "/"}, "compare": {}}
    scripts = [(1, 2, 3), (1, 2, 3), (2, 1, 3)]
    assert compared(probe, *itertools.starmap(counting, scripts)) == ([("$.n", "GET /", 2)], 0)
    assert compared(probe | {"concurrency": 2}, *itertools.starmap(counting, scripts)) == ([], 0)


def test_a_reply_that_the_baseline_gave_only_once_is_not_compared(compared):
    probe = {"repeat": 1, "http": {"path": "/"}, "compare": {}}
    assert compared(probe, reply(b"a"), b"", reply(b"b")) == ([], 1)
    assert compared(probe, b"", b"", reply(b"b")) == ([("status", "GET /", 1)], 0)
