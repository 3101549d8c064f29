import pytest

from tests.branches.team import Team


@pytest.fixture
def team(upstream, tmp_path):
    return Team(upstream, tmp_path)
