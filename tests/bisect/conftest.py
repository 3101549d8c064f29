import pytest

from tests.bisect.history import ShopHistory
from tests.gate.shop import Fork


@pytest.fixture(scope="session")
def history(tmp_path_factory, sealed_session):
    return ShopHistory(tmp_path_factory.mktemp("history"))


@pytest.fixture
def make_fork(history, tmp_path):
    def make(*probes, patches=(), **gate):
        return Fork(tmp_path, history, patches, list(probes), **gate)

    return make
