"""What is noise, and what is a change: the baseline's two replies, and then the candidate's."""

import base64
import gzip
import json
import random
import uuid
from datetime import UTC, datetime

import pytest

from fork.gate.compare.replies.clock import Clock
from fork.gate.compare.replies.fields import compare_reply
from fork.gate.compare.replies.grouping import FindingGroups, route_of
from fork.gate.compare.replies.order import excuse_moves
from fork.gate.compare.replies.versions import VersionMask
from fork.gate.probes.protocol import Exchange

# The baseline runs just before midnight, and the candidate just after.
THEN = int(datetime(2031, 3, 9, 23, 59, 50, tzinfo=UTC).timestamp())
CLOCK = Clock([(THEN, THEN + 5), (THEN + 15, THEN + 20)])


def reply(body, kind=None, status=200):
    if isinstance(body, Exchange):
        return body
    if not isinstance(body, str | bytes):
        body, kind = json.dumps(body), kind or "application/json"
    body = body.encode() if isinstance(body, str) else body
    return Exchange("GET /a", "", status, kind or "text/plain", body, 0)


def grouped(requests, ignore=()):
    """Each request is a list of rounds, and each round three replies."""
    groups = FindingGroups()
    for rounds in requests:
        for *olds, new in ([*map(reply, replies)] for replies in rounds):
            groups.add(new, compare_reply(olds, new, ignore, CLOCK))
        groups.end_request()
    return groups


def fields(*requests, ignore=()):
    return {each.field: each.kind for each in grouped(requests, ignore).differences()}


def events(*data, name=""):
    texts = (each if isinstance(each, str) else json.dumps(each) for each in data)
    head = f"event: {name}\n" * bool(name)
    return reply("".join(f"{head}data: {text}\n\n" for text in texts), "text/event-stream")


def chat(id, *pieces, end=("[DONE]",), reason="stop"):
    deltas = [{"index": 0, "delta": {"content": piece}, "finish_reason": None} for piece in pieces]
    deltas.append({"index": 0, "delta": {}, "finish_reason": reason})
    return events(*({"id": id, "choices": [delta]} for delta in deltas), *end)


def ollama(*pieces):
    lines = [{"created_at": n, "response": text, "done": False} for n, text in enumerate(pieces)]
    text = "".join(json.dumps(line) + "\n" for line in [*lines, {"done": True}])
    return reply(text, "application/x-ndjson")


def parts(boundary, text):
    body = f"--{boundary}\r\nName: a\r\n\r\n{text}\r\n--{boundary}--\r\n"
    return reply(body, f'multipart/mixed; boundary="{boundary}"')


def page(token, total=5):
    return f'<html>\n<input value="{token}"><p>Your basket holds {total} things</p>\n</html>'


def rows(order, id, last="c"):
    return [{"id": f"{id}{n}", "name": name.replace("c", last)} for n, name in enumerate(order)]


def twice(old, new):
    return old, old, new


HARMLESS = {
    "an id": ({"id": "a1", "n": 1}, {"id": "a2", "n": 1}, {"n": 1.0, "id": "zz-9"}),
    "an id that shares characters": ("id req-1a2b ok", "id req-1a9b ok", "id req-ffff ok"),
    "a token of any shape": (page("a/b+c=="), page("x;y z"), page("!")),
    "whole seconds": twice({"at": THEN + 1}, {"at": THEN + 16}),
    "milliseconds of the build": twice(f"built {THEN}123", f"built {THEN + 15}456"),
    "a time just ahead": (f"until {THEN + 3}", f"until {THEN + 5}", f"until {THEN + 23}"),
    "a date": twice({"day": "2031-03-09"}, {"day": "2031-03-10"}),
    "a minute": twice("Sun, 09 Mar 2031 23:59 GMT", "Mon, 10 Mar 2031 00:00 GMT"),
    "the order of a list": (["a", "b", "c"], ["c", "a", "b"], ["b", "c", "a"]),
    "the order of rows with ids": (rows("abc", "x"), rows("acb", "y"), rows("cba", "z")),
    "the order of lines": ("a\nb b\nc\n", "a\nc\nb b\n", "c\nb b\na\n"),
    "the order of words": ("GET, HEAD, PUT", "GET, PUT, HEAD", "PUT, HEAD, GET"),
    "ids as keys": ({"k1": {"n": 1}}, {"k2": {"n": 1}}, {"k3": {"n": 1}}),
    "a field that comes and goes": ({"a": 1, "b": 1}, {"a": 1}, {"a": 1, "b": 2}),
    "a list of any length": ([1], [1, 1], [1, 1, 1]),
    "prose": ("The cat sat on a mat.", "The dog ran, and hid in a box.", "Birds sing!"),
    "random bytes": (b"\xffHEAD----\x80\x81-----TAIL", b"\xffHEAD----\x80\x99\x98-----TAIL",
                     b"\xffHEAD----\x97-----TAIL"),
    "a gzip's time": twice(gzip.compress(b"a", mtime=1), gzip.compress(b"a", 1, mtime=2)),
    "a boundary": twice(parts("one", "a"), parts("two", "a")),
    "a content type's spelling": twice(reply("a", "text/x; a=1; b=2"),
                                       reply("a", 'Text/X;b="2"; charset=UTF-8; a=1')),
    "chat deltas": (chat("1", "He", "llo"), chat("2", "He", "llo"), chat("3", "H", "e", "llo")),
    "a generation": (chat("1", "It is warm"), chat("2", "It is cold"), chat("3", "No idea")),
    "other deltas": twice(events({"delta": {"text": "a"}}, {"delta": {"text": "b"}}),
                          events({"delta": {"text": "ab"}})),
    "plain deltas": twice(events("a", "b c"), events("ab", " c")),
    "deltas in JSON Lines": twice(ollama("a", "b", "c"), ollama("ab", "c")),
    "a status that varies": (reply("a"), reply("b", status=429), reply("c", status=429)),
}  # fmt: skip

CHANGES = {
    "a field": (({"id": 1, "n": 1}, {"id": 2, "n": 1}, {"id": 3, "n": 2}), "$.n", "changed"),
    "true for 1": (twice({"a b": 1}, {"a b": True}), '$["a b"]', "type"),
    "the type of noise": (({"id": 1}, {"id": 2}, {"id": "3"}), "$.id", "type"),
    "missing noise": (({"id": 1}, {"id": 2}, {}), "$.id", "missing"),
    "empty noise": (({"id": "a"}, {"id": "b"}, {"id": ""}), "$.id", "changed"),
    "an id's prefix": (("req-1a", "req-2b", "rq-3c"), "body", "changed"),
    "an added field": (twice({}, {"a": None}), "$.a", "added"),
    "a lost item": (twice({"a": [1, 2]}, {"a": [1]}), "$.a", "length"),
    "a steady order of words": (twice("GET, PUT", "PUT, GET"), "body", "order"),
    "a steady order": (twice([1, 2], [2, 1]), "body", "order"),
    "one item beside noise": (([{"v": 1}, {"v": 5}], [{"v": 2}, {"v": 5}], [{"v": 3}, {"v": 6}]),
                              "$[*].v", "changed"),
    "a shuffled row": ((rows("abc", "x"), rows("acb", "y"), rows("cba", "z", "d")),
                       "$[*].name", "changed"),
    "a value under an id": (({"k1": 1}, {"k2": 1}, {"k3": 2}), "$[*]", "changed"),
    "a byte beside a token": ((page("a1"), page("b2"), page("c3", 6)), "body", "changed"),
    "a byte beside any shape": ((page("a b"), page("c;"), page("d", 6)), "body", "changed"),
    "a word by a time": (twice({"m": f"{THEN} ok"}, {"m": f"{THEN + 16} no"}), "$.m", "changed"),
    "a last newline": (("a1 b\n", "a2 b\n", "a3 b"), "body", "changed"),
    "a binary byte": (twice(b"\0" * 70_000 + b"\xfe", b"\0" * 70_000 + b"\xff"), "body", "changed"),
    "a fixed date": (twice({"d": "2031-03-01"}, {"d": "2031-03-02"}), "$.d", "changed"),
    "a time's unit": (twice({"t": THEN}, {"t": (THEN + 15) * 1000}), "$.t", "changed"),
    "a part": (twice(parts("one", "a"), parts("two", "b")), "body", "changed"),
    "a status": (twice(reply("a"), reply("b", status=201)), "status", "changed"),
    "a third status": ((reply(""), reply("", status=429), reply("", status=500)),
                       "status", "changed"),
    "a charset": (twice(reply("a"), reply("a", "text/plain; charset=latin-1")),
                  "content-type", "changed"),
    "broken JSON": (twice({"a": 1}, reply('{"a": 1', "application/json")), "body", "type"),
    "a delta": ((chat("1", "He", "llo"), chat("2", "Hello"), chat("3", "Hel", "l0")),
                "$.choices[*].delta.content", "changed"),
    "an end beside a generation": ((chat("1", "a"), chat("2", "b"), chat("3", "c", reason="x")),
                                   "$.choices[*].finish_reason", "changed"),
    "a lost [DONE]": (twice(chat("1", "a"), chat("1", "a", end=())), "events", "length"),
    "an event's name": (twice(events("a", name="x"), events("a", name="y")), "events", "changed"),
    "an event after an id": ((events("1", "a"), events("2", "a"), events("3", "b")),
                             "body", "changed"),
}  # fmt: skip


@pytest.mark.parametrize("replies", HARMLESS.values(), ids=HARMLESS)
def test_noise_is_no_difference(replies):
    assert fields([replies]) == {}


@pytest.mark.parametrize(("replies", "field", "kind"), CHANGES.values(), ids=CHANGES)
def test_a_change_is_found_and_named(replies, field, kind):
    (found,) = grouped([[replies]]).differences()
    assert (found.field, found.kind) == (field, kind)
    assert found.baseline != found.candidate
    assert len(found.baseline + found.candidate) < 800


SETS = {
    "a list": lambda items, id: {"id": id, "tags": [*items]},
    "rows": lambda items, id: rows(items, id),
    "rows with a set": lambda items, id: [{"name": each, "of": [*items]} for each in items],
    "a sentence": lambda items, id: f"Request {id} needs one of {', '.join(items)}.",
    "a page": lambda items, id: page(id) + "".join(f"\n<li>{f'{i} ' * ord(i)}" for i in items),
}


def rechecked(*requests):
    """Each has two replies of the baseline, the candidate's, and the baseline's on more boots."""
    groups = FindingGroups(is_rechecked=True)
    for first, second, *others in ([*map(reply, replies)] for replies in requests):
        found, *again = (compare_reply([first, second], each, (), CLOCK) for each in others)
        excuse_moves(found, again)
        groups.add(first, found)
        groups.end_request()
    return {each.kind for each in groups.differences()}


@pytest.mark.parametrize("body", SETS.values(), ids=SETS)
@pytest.mark.parametrize(
    ("orders", "kinds"),
    [
        ("ab ab ba ab", {"order"}),
        ("ab ab ba ab ba", set()),
        ("abc abc bca bac acb", set()),
        ("abc acb bac cab", set()),
        # Only c and d are a set, as with a tie in a sorted list.
        ("abcd abcd bacd abdc", {"order"}),
        ("abcd abdc bacd abdc", {"order"}),
        # Two ties, which change places with each other.
        ("abcd abcd cdab bacd abdc", {"order"}),
        # A boot that goes wrong shows nothing of the order.
        ("ab ab ba a xy", {"order"}),
    ],
)
def test_more_boots_excuse_an_order_only_where_they_vary(body, orders, kinds):
    bodies = (body(order, f"x{n}") for n, order in enumerate(orders.split()))
    assert rechecked(bodies) == kinds


def test_more_boots_excuse_no_other_change_and_no_other_request():
    assert rechecked([{"n": 1}, {"n": 1}, {"n": 2}, {"n": 2}]) == {"changed"}
    assert rechecked(["req-1 a b", "req-2 a b", "rq-3 b a", "req-4 b a"]) == {"changed"}
    assert rechecked(["a+b", "a+b", "b+a", "b+a"]) == set()
    shuffled, reversed_ = ["a b", "b a", "a b"], ["c d", "c d", "d c", "c d"]
    assert rechecked(*[shuffled] * 9, reversed_) == {"order"}


def test_items_in_any_order_must_keep_their_values():
    one, other, swapped = "ann 1\nbob 2", "bob 2\nann 1", "ann 2\nbob 1"
    assert fields([[one, other, swapped]]) == {"body": "order"}
    assert rechecked([one, other, swapped, other]) == {"order"}
    assert rechecked([one, one, swapped, other]) == {"order"}
    # Only the last line lacks a comma, and the first two boots happen to agree on which it is.
    assert rechecked(["a,\nb,\nc", "b,\na,\nc", "c,\nb,\na", "b,\nc,\na"]) == set()
    assert rechecked(["1.5, 2.7", "2.7, 1.5", "1.7, 2.5"]) == {"changed"}
    assert rechecked(["2020-01-02", "2020-01-02", "2020-02-01"]) == {"changed"}


def test_ignore_takes_a_field_out_of_json_and_of_events():
    whole = twice({"v": 1, "a": [{"t": 1}]}, {"a": [{"t": 2}]})
    stream = twice(chat("1", "a"), chat("2", "a"))
    assert fields([whole], [stream]).keys() == {"$.v", "$.a[*].t", "$.id"}
    assert fields([whole], [stream], ignore=["$.v", "$.a[*].t", "$.id"]) == {}


def test_a_version_is_masked_but_no_number_that_holds_it():
    masked = VersionMask("v1.4", "app-1.4rc1", "b77").masked(
        reply("A/1.4rc1 v1.4. b77 b778 1.4.2 21.4 0.1.4")
    )
    assert masked.body == b"A/{version} v{version}. {version} b778 1.4.2 21.4 0.1.4"


def test_a_request_learns_from_all_its_rounds_but_not_from_another_request():
    varying, agreeing = ({"n": 1}, {"n": 2}, {"n": 1}), twice({"n": 1}, {"n": 2})
    assert fields([agreeing, varying]) == {}
    assert fields([agreeing], [varying]) == {"$.n": "changed"}


DICE = {
    "coin": lambda rng: rng.random() < 0.5,
    "worker": lambda rng: rng.choice(["north", "south", "east"]),
    "milliseconds": lambda rng: int(rng.expovariate(0.3)),
    "seconds": lambda rng: f"took {rng.uniform(0.01, 0.2):.3f}s in all",
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "base64": lambda rng: f"key={base64.b64encode(rng.randbytes(rng.randint(4, 9))).decode()}; a",
    "float": lambda rng: rng.random(),
    "set": lambda rng: rng.sample("abc", 3),
    "null": lambda rng: rng.choice([None, "x"]),
}


@pytest.mark.parametrize("die", DICE.values(), ids=DICE)
def test_chance_agreement_is_excused_and_hides_no_other_request(die):
    rng = random.Random(1)
    requests = [[[{"x": die(rng), "n": n} for _ in range(3)]] for n in range(300)]
    assert fields(*requests) == {}
    assert fields(*requests, [twice({"x": 5000}, {"x": 5001})]) == {"$.x": "changed"}


def test_a_little_noise_does_not_excuse_a_change_everywhere():
    flickering = [[({"hit": 0}, {"hit": 1}, {"hit": 1})]] * 4
    (found,) = grouped([*flickering, *[[twice({"hit": 0}, {"hit": 1})]] * 50]).differences()
    assert found.count == 50


def test_it_is_known_when_nothing_but_noise_was_left():
    assert not grouped([[({"id": 1}, {"id": 2}, {"id": 3})], [("a", "b", "c")]]).has_substance
    assert not grouped([[[f"2031-03-09 23:59:5{n} UTC" for n in range(3)]]]).has_substance
    assert grouped([[("a ok", "b ok", "c ok")]]).has_substance


def test_ids_in_paths_and_keys_do_not_make_the_groups_grow():
    assert route_of("GET /v1/users/17/a@b.c/x") == "GET /v1/users/{id}/{id}/x"
    groups = grouped([twice({f"k{n}": 1}, {f"k{n}": 2})] for n in range(2500))
    assert len(groups.differences()) == 2001
    assert sum(each.count for each in groups.differences()) == 2500
