import pytest

from tests.history.story import BUGGY, SOURCE


@pytest.fixture
def project(upstream):
    """An upstream at v1.0, with a branch `stable` cut there."""
    upstream.commit("Start", {SOURCE: BUGGY, "README.md": "A server\n"}, tag="v1.0")
    upstream.git("branch", "stable")
    return upstream
