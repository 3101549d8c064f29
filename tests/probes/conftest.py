import pytest

from fork.gate.probes.kinds import prepare
from tests.probes.scripted import ScriptedServer, config_with


@pytest.fixture
def server():
    server = ScriptedServer()
    yield server
    server.stop()


@pytest.fixture
def prepared(tmp_path):
    return lambda probe: prepare(config_with(probe).gate.probes[0], tmp_path)


@pytest.fixture
def send(server, prepared):
    return lambda probe, rounds=1: prepared(probe).send(server.target, rounds)
