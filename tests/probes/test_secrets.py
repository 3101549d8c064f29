import json
import os
from unittest import mock
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fork.errors import BadInput
from fork.gate.config.secrets import Redactor, expand
from tests.probes.scripted import message, passed, reply

SECRET = 's3cr/et "ké y"\\z'


def test_expand_fills_in_variables_and_leaves_the_rest(monkeypatch):
    monkeypatch.setenv("KEY", "${OTHER}")
    assert expand("a ${KEY} $KEY $${KEY} {port}") == "a ${OTHER} $KEY ${KEY} {port}"


def test_a_variable_is_needed_to_send_but_not_to_prepare(server, prepared):
    probe = prepared("http: {path: /, headers: {key: '${NEVER_SET}'}}")
    with pytest.raises(BadInput, match="NEVER_SET}, which is not set"):
        probe.send(server.target, 1)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12))
def test_a_value_is_hidden_however_it_was_escaped(middle):
    value = f"sk{middle}z"
    with mock.patch.dict(os.environ, KEY=value):
        redact = Redactor({"env": "${KEY}"})
    once = json.dumps(value)[1:-1]
    for spelling in (
        value,
        once,
        once.replace("/", "\\/"),
        json.dumps(once)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        quote(value),
        quote_plus(value),
    ):
        assert redact(f"<{spelling}>") == "<${KEY}>"


def test_longer_values_go_first_and_empty_ones_hide_nothing(monkeypatch):
    for name, value in {"KEY": "KEY", "LONG": "KEY-and-more", "EMPTY": ""}.items():
        monkeypatch.setenv(name, value)
    redact = Redactor(["${KEY}", "${LONG}", "${EMPTY}", "${UNSET_ONE}"])
    assert redact(redact("KEY-and-more, KEY")) == "${LONG}, ${KEY}"


def test_each_line_of_a_key_file_is_hidden(monkeypatch):
    monkeypatch.setenv("KEY", "first line\nsecond line\n")
    assert Redactor("${KEY}")("log: second line") == "log: ${KEY}"


@pytest.mark.parametrize("padding", [0, 90, 95])
def test_an_echoed_value_is_hidden_before_the_message_is_cut(server, send, monkeypatch, padding):
    monkeypatch.setenv("KEY", SECRET)
    server.script = lambda seen: reply(
        b"." * padding
        + seen.body
        + seen.path.encode()
        + b"." * 300
        + seen.headers["k"].encode("l1")
    )
    request = "path: '/${KEY}', headers: {k: '${KEY}'}, json: '${KEY}', expect: {body: no}"
    text = message(send(f"http: {{method: POST, {request}}}"))
    assert json.loads(server.seen[0].body) == SECRET
    assert "${KEY}" in text
    assert "s3" not in text


def test_the_servers_own_secrets_are_hidden_too(server, prepared, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    server.script = reply({"token": SECRET}, status=500)
    tally = prepared("http: {path: /}").send(server.target._replace(redact=Redactor("${KEY}")), 1)
    assert message(tally) == 'expected status 2xx, got 500: {"token": "${KEY}"}'


def test_expectations_take_values_but_regular_expressions_do_not(server, send, monkeypatch):
    monkeypatch.setenv("KEY", "a(b")
    server.script = reply(b"a(b ${KEY}")
    expect = {"body_contains": "${KEY} $${KEY}", "body_matches": r"\${KEY}"}
    assert passed(send({"http": {"path": "/", "expect": expect}}))
