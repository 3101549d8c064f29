import pytest

from tests.safety.scenes import lay_out


@pytest.fixture
def story(story):
    lay_out(story)
    return story
