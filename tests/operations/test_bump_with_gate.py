import pytest

from tests.safety.scenes import lay_out
from tests.support.repo import contents, write_files


@pytest.fixture
def story(story):
    lay_out(story)
    return story


def test_one_command_bumps_gates_and_retires(story):
    message = story.fork("bump", "v2", "--gate", "--format", "commit").out
    assert "Retired:\n- 0001.patch" in message
    assert "Proposed" not in message
    assert story.read("series") == "0002.patch\n"


def test_a_failed_gate_leaves_the_bump_and_the_proposal(story):
    write_files(story.folder, {"server.py": story.read("server.py").replace("200 if", "500 if")})
    result = story.fork("bump", "v2", "--gate", "--json", expect=1).json
    assert (result["bumped"], result["gate"]["passed"], "retire" in result) == (True, False, False)
    assert story.read("series") == "# retiring: 0001.patch\n0002.patch\n"


def test_an_error_in_the_gate_is_told_below_the_bump(story):
    config = story.read("fork.yaml").partition("gate:")[0] + "gate: {runtime: process}\n"
    write_files(story.folder, {"fork.yaml": config})
    ran = story.fork("bump", "v2", "--gate", expect=None)
    assert ran.code in (1, 2)
    assert ran.out.index("Bumped v1 -> v2") < ran.out.index("error:")


def test_with_no_gate_in_the_config_nothing_is_bumped(story):
    write_files(story.folder, {"fork.yaml": story.read("fork.yaml").partition("gate:")[0]})
    before = contents(story.folder)
    assert "fork.yaml: has no `gate`" in story.fork("bump", "v2", "--gate", expect=2).err
    assert contents(story.folder) == before
