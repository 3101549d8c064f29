import json
import shutil
import subprocess

from tests.support.cli import FORK
from tests.support.repo import write_files


def together(*runs):
    started = [
        subprocess.Popen([*FORK, *arguments, "--json"], cwd=folder, stdout=subprocess.PIPE)
        for folder, arguments in runs
    ]
    outputs = [json.loads(process.communicate(timeout=120)[0]) for process in started]
    assert [process.returncode for process in started] == [0] * len(runs), outputs
    return outputs


def test_writers_on_one_overlay_lose_nothing_and_a_reader_sees_a_whole_state(story):
    *_, status = together(
        (story.folder, ["bump", "v2"]),
        (story.folder, ["add", story.later]),
        (story.folder, ["drop", "0002", "--reason", "x"]),
        (story.folder, ["status"]),
    )
    assert sorted(event["kind"] for event in story.events()) == ["added", "bumped", "dropped"]
    assert story.read("series").startswith("# retiring: 0001.patch\n0003-later.patch")
    problems = story.fork("check", "--json", expect=1).json["problems"]
    assert [problem["check"] for problem in problems] == ["pending"]
    assert {row["result"] for row in status["patches"]} <= {"unchanged", "left"}


def test_overlays_that_share_a_new_mirror(story):
    config = story.read("fork.yaml").replace(str(story.upstream.path), story.upstream.url)
    write_files(story.folder, {"fork.yaml": config})
    folders = [shutil.copytree(story.folder, story.folder.with_name(name)) for name in "abc"]
    for result in together(*((folder, ["bump", "v2"]) for folder in folders)):
        assert [row["action"] for row in result["patches"]] == ["propose", "keep"]
