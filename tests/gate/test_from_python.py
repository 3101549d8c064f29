"""The gate works with no command line loaded, and leaves nothing behind in the process."""

import logging
import os
import sys
from typing import get_args, get_type_hints

from fork.context import Context
from fork.operations.gate import GateOptions, gate
from fork.overlay.config.model import Gate
from fork.overlay.config.runtimes import RUNTIMES
from tests.gate.shop import general_probe

SECRET = 'it\'s a "s3cret"'


def test_fork_yaml_takes_each_runtime_of_the_table():
    assert set(get_args(get_type_hints(Gate)["runtime"])) == set(RUNTIMES) - {"inside"}


def test_commands_are_logged_without_secrets(make_fork, monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", SECRET)
    ask = "import http.client as h; c = h.HTTPConnection('127.0.0.1', {port}); "
    ask += "c.request('GET', '/any'); c.getresponse().read()"
    tool = {"name": "tool", "repeat": 1, "command": [sys.executable, "-Sc", ask, "${TOKEN}"]}
    server = [sys.executable, "-S", "-m", "shop", "{port}", "--key=${TOKEN}"]
    fork, before = make_fork(general_probe(), tool, command=server), dict(os.environ)
    with caplog.at_level(logging.DEBUG, "fork"):
        assert gate(Context(fork.root), GateOptions()).judged.receipt.passed
    assert '"--key=${TOKEN}"]' in caplog.text
    assert 'read()", "${TOKEN}"]' in caplog.text
    assert "s3cret" not in caplog.text
    assert (dict(os.environ), logging.getLogger("fork").filters) == (before, [])
