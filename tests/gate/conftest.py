import pytest

from tests.gate.engine import Registry, release_images
from tests.gate.shop import PRICE, Fork, Upstream, price_probe


@pytest.fixture(scope="session")
def shop(tmp_path_factory, sealed_session):
    return Upstream(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def make_fork(shop, tmp_path):
    def make(*probes, patches=(PRICE,), at=None, **gate):
        made = Fork(tmp_path, shop, patches, list(probes), **gate)
        if at:
            made("bump", at)
        return made

    return make


@pytest.fixture(scope="session")
def gated_once(shop, tmp_path_factory):
    made = Fork(tmp_path_factory.mktemp("gated"), shop, shop.patches, [price_probe()])
    made("bump", "v2")
    made.gate()
    return made


@pytest.fixture
def gated(gated_once, tmp_path):
    """At v2, with the price patch found retirable and the name patch carried."""
    return gated_once.copy_to(tmp_path / "copy")


@pytest.fixture(scope="session")
def base_name(shop, tmp_path_factory):
    with release_images(shop, tmp_path_factory.mktemp("images")) as name:
        yield name


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with Registry.running(tmp_path_factory.mktemp("registry")) as running:
        yield running
