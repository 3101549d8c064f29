import pytest

from tests.branches.team import Team
from tests.support.story import source


@pytest.fixture
def team(upstream, tmp_path):
    return Team(upstream, tmp_path)


@pytest.fixture
def adopted(team):
    team.clone.commit("Change a", {"a.py": source("a", l20="ours")})
    team.clone.commit("Change b", {"b.py": source("b", l20="ours")})
    team.clone.git("push", "-q", "origin", "acme")
    team.clone.git("switch", "-q", "--detach")
    team.adopt("v1", "--unmapped", "none")
    return team
