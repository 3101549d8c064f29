import pytest

from tests.support.story import Story


@pytest.fixture
def story(upstream, tmp_path):
    return Story(upstream, tmp_path / "overlay")
