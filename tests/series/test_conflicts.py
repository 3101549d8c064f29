import shutil
import subprocess

import pytest

from tests.support.cli import fork
from tests.support.repo import contents, write_files
from tests.support.story import source


@pytest.fixture
def clashing(story):
    story.carry("0001.patch", {"a.py": source("a", l5="ours = 1")})
    story.carry("0002.patch", {"b.py": source("b", l5="ours = 2")})
    story.bystander = story.upstream.commit("Far away", {"a.py": source("a", l28="far = 1")})
    story.cause = story.upstream.commit(
        "Clash", {"a.py": source("a", l5="theirs = 1", l28="far = 1")}
    )
    story.upstream.commit("Clash again", {"b.py": source("b", l5="theirs = 2")}, tag="v2")
    story.write()
    return story


def resolve(story, files):
    write_files(story.folder / ".fork/conflict", files)


def test_status_lists_every_conflict_with_its_cause(clashing):
    rows = clashing.rows("status", "v2")
    assert [row["action"] for row in rows.values()] == ["conflict", "conflict"]
    assert rows["0001.patch"]["caused_by"] == [{"commit": clashing.cause, "subject": "Clash"}]


def test_conflicts_are_resolved_one_by_one_with_the_overlay_untouched(clashing):
    before = contents(clashing.folder)
    stop = clashing.fork("bump", "v2", "--json", expect=4).json
    assert stop["conflict"]["files"] == ["a.py"]
    assert "<<<<<<< upstream\ntheirs = 1\n=======\nours = 1\n" in clashing.read(
        ".fork/conflict/a.py"
    )
    assert "a.py:5: still holds" in clashing.fork("bump", "--continue", expect=4).err
    resolve(clashing, {"a.py": source("a", l5="both = 1", l28="far = 1")})
    assert "0002.patch conflicts" in clashing.fork("bump", "--continue", expect=4).err
    assert contents(clashing.folder) == before

    resolve(clashing, {"b.py": source("b", l5="both = 2")})
    clashing.fork("bump", "--continue")
    assert clashing.patched("v2", "a.py") == source("a", l5="both = 1", l28="far = 1")
    assert "Subject: [PATCH] Change for 0001.patch" in clashing.read("patches/0001.patch")
    clashing.fork("check")
    clashing.fork("bump", "--continue", expect=2)


def test_work_in_progress_is_kept_until_abort(clashing):
    before = contents(clashing.folder)
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": "half done\n"})
    for command in (["bump", "v2"], ["refresh"], ["add", clashing.cause]):
        assert "fork bump --abort" in clashing.fork(*command, expect=4).err
    clashing.fork("refresh", "--abort", expect=2)
    assert clashing.read(".fork/conflict/a.py") == "half done\n"
    clashing.fork("bump", "--abort")
    assert contents(clashing.folder) == before
    assert not (clashing.folder / ".fork/conflict").exists()


def test_a_resolution_is_not_used_for_a_patch_edited_meanwhile(clashing):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": "my work\n"})
    edited = clashing.read("patches/0001.patch").replace("+ours = 1", "+ours = 11")
    write_files(clashing.folder, {"patches/0001.patch": edited})
    assert "they are kept in" in clashing.fork("bump", "--continue", expect=4).err
    assert "ours = 11" in clashing.read(".fork/conflict/a.py")
    assert [p.read_text() for p in clashing.folder.glob(".fork/conflict-*/a.py")] == ["my work\n"]


def test_a_lost_work_folder_is_opened_again(clashing):
    clashing.fork("bump", "v2", expect=4)
    shutil.rmtree(clashing.folder / ".fork/conflict")
    assert "0001.patch conflicts" in clashing.fork("bump", "--continue", expect=4).err
    assert "<<<<<<<" in clashing.read(".fork/conflict/a.py")


def test_taking_upstreams_side_whole_does_not_lose_the_patch_silently(clashing):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": source("a", l5="theirs = 1", l28="far = 1")})
    clashing.fork("bump", "--continue", expect=4)
    resolve(clashing, {"b.py": source("b", l5="both = 2")})
    assert "fork drop" in clashing.fork("bump", "--continue", expect=1).text
    assert "tag: v1" in clashing.read("fork.yaml")
    clashing.fork("drop", "0001", "--reason", "upstream's way will do")
    clashing.fork("bump", "--continue")
    assert clashing.patched("v2", "b.py") == source("b", l5="both = 2")


def test_a_landed_patch_on_top_of_a_conflict_is_judged_by_the_tag(story):
    first = {"l5": "first = 1", "l6": "spare = 1"}
    one = story.upstream.commit("One", {"a.py": source("a", **first)})
    story.carry("0001.patch", {"a.py": source("a", **first, l25="extra = 1")}, refs=one)
    story.fix("0002.patch", {"a.py": source("a", l5="first = 1", l6="second = 2")})
    story.upstream.commit("Later", {"a.py": source("a", l5="first = 3", l6="second = 2")}, tag="v2")
    story.write()
    rows = story.rows("status", "v2")
    assert (rows["0001.patch"]["action"], rows["0001.patch"]["result"]) == ("review", "conflict")
    assert rows["0002.patch"]["action"] == "propose"


def test_refresh_opens_a_patch_that_needs_fuzz(story):
    story.carry("0001.patch", {"a.py": source("a", l15="ours = 1")})
    story.write()
    stale = story.read("patches/0001.patch").replace(" a_value_12 = compute(12)", " stale context")
    write_files(story.folder, {"patches/0001.patch": stale})
    story.fork("refresh", expect=4)
    resolve(story, {"a.py": source("a", l15="ours = 1")})
    story.fork("refresh", "--continue")
    story.fork("check")


def git_in_folder(story, *arguments):
    folder = story.folder / ".fork/conflict"
    return story.upstream.git("-C", str(folder), *arguments)


def test_any_file_may_be_edited_and_git_s_tools_work(clashing):
    clashing.carry("0003.patch", {"c.py": source("c", l25="later = 3")})
    clashing.upstream.commit("More", {".gitignore": "*.o\n", "old.txt": "old\n"})
    clashing.upstream.git("tag", "-f", "v2")
    shutil.rmtree(clashing.folder)
    clashing.write()
    assert "mergetool" in clashing.fork("bump", "v2", expect=4).err
    assert git_in_folder(clashing, "status", "--short") == "UU a.py"
    assert "Clash" in git_in_folder(clashing, "log", "--oneline")
    tool = 'mergetool.ours.cmd=grep -q "^a_value_5" "$BASE" && grep -q theirs "$LOCAL" && '
    tool += 'cp "$REMOTE" "$MERGED"'
    git_in_folder(clashing, "-c", tool, "mergetool", "--no-prompt", "--tool=ours")
    edits = {
        "c.py": source("c", l2="caller = 1"),
        "new.py": "new\n",
        "a.o": "built",
        "old.txt": None,
    }
    resolve(clashing, edits)
    assert "`git add` it" in clashing.fork("bump", "--continue", expect=4).err
    git_in_folder(clashing, "add", "new.py")
    assert "old.txt: is missing" in clashing.fork("bump", "--continue", expect=4).err
    git_in_folder(clashing, "rm", "old.txt")
    assert "0002.patch conflicts" in clashing.fork("bump", "--continue", expect=4).err
    assert clashing.read(".fork/conflict/c.py") == edits["c.py"]

    resolve(clashing, {"b.py": source("b", l5="both = 2")})
    done = fork(clashing.folder / ".fork/conflict", "bump", "--continue")
    assert "your edits of c.py, new.py, old.txt too" in done.err
    assert clashing.patched("v2", "c.py") == source("c", l2="caller = 1", l25="later = 3")
    first = clashing.read("patches/0001.patch")
    assert all(line in first for line in ("+ours = 1", "+caller = 1", "+new", "-old"))
    assert kept_aside(clashing) == ["built"]
    clashing.fork("check")


def test_a_mirror_gives_the_whole_tree_unless_it_is_offline(clashing):
    config = clashing.read("fork.yaml").replace(str(clashing.upstream.path), clashing.upstream.url)
    write_files(clashing.folder, {"fork.yaml": config})
    clashing.fork("status", "v2")
    for options, files in ((["--offline"], {"a.py"}), ([], {"a.py", "b.py", "c.py"})):
        clashing.fork("bump", "v2", *options, expect=4)
        assert {path.name for path in clashing.folder.glob(".fork/conflict/*.py")} == files
        assert git_in_folder(clashing, "status", "--short") == "UU a.py"
        clashing.fork("bump", "--abort")


def test_an_edit_of_another_file_does_not_bring_a_dropped_patch_back(story):
    story.carry("0001.patch", {"c.py": source("c", l25="doomed = 1")})
    story.carry("0002.patch", {"a.py": source("a", l5="ours = 1")})
    story.upstream.commit("Clash", {"a.py": source("a", l5="theirs = 1")}, tag="v2")
    story.write()
    story.fork("bump", "v2", expect=4)
    mine = source("c", l2="caller = 1", l25="doomed = 1")
    resolve(story, {"a.py": source("a", l5="both = 1"), "c.py": mine})
    story.fork("drop", "0001", "--reason", "not needed")
    assert "they are kept in" in story.fork("bump", "--continue", expect=4).err
    assert story.read(".fork/conflict/c.py") == source("c")
    assert mine in kept_aside(story)


def test_a_drop_takes_an_edit_of_a_file_that_another_patch_changes(story):
    story.carry("0001.patch", {"a.py": source("a", l5="one = 1"), "b.py": source("b", l5="one")})
    story.carry("0002.patch", {"a.py": source("a", l5="two = 2")})
    story.carry("0003.patch", {"c.py": source("c", l25="three = 3")})
    story.write()
    story.fork("drop", "0001", "--reason", "not needed", expect=4)
    assert story.read(".fork/conflict/b.py") == source("b")
    resolve(story, {"a.py": source("a", l5="two = 2"), "c.py": "import os\n" + source("c")})
    story.fork("drop", "--continue")
    assert story.patched("v1", "c.py") == "import os\n" + source("c", l25="three = 3")
    story.fork("check")


def test_what_upstream_did_to_the_code_is_said_with_the_command(story):
    gone = {f"l{n}": None for n in range(10, 20)}
    for number, name in enumerate("abc", 1):
        story.carry(f"000{number}.patch", {f"{name}.py": source(name, l15="ours = 1")})
    better = story.upstream.commit("Fix it better", {"a.py": source("a", l15="better = 1")})
    story.upstream.commit("Remove it", {"b.py": source("b", **gone)})
    part = "".join(source("c").splitlines(True)[9:19])
    story.upstream.commit("Split it", {"c.py": source("c", **gone), "part.py": part}, tag="v2")
    story.write()
    said = story.fork("status", "v2").text
    assert "moved this code from c.py to part.py" in said
    assert [line for line in said.splitlines() if "fork drop" in line and "0002" not in line] == []

    assert f"fork map 0001.patch {better[:9]}" in story.fork("bump", "v2", expect=4).err
    story.fork("map", "0001", better)
    stop = story.fork("bump", "--continue", "--propose", "0001", expect=4).err
    assert "upstream deleted the code" in stop
    assert "fork drop 0002.patch --reason" in stop


def test_a_file_added_to_the_work_folder_is_not_thrown_away(clashing):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": source("a"), "a.py~": "", ".a.py.swp": "", "lib/new.py": "mine\n"})
    assert "lib/new.py: is not one of" in clashing.fork("bump", "--continue", expect=4).err
    assert clashing.read(".fork/conflict/lib/new.py") == "mine\n"
    resolve(clashing, {"lib/new.py": None})
    assert "0002.patch conflicts" in clashing.fork("bump", "--continue", expect=4).err


def test_an_earlier_resolution_that_no_longer_holds_is_kept_aside(clashing):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": source("a", l5="both = 1")})
    clashing.fork("bump", "--continue", expect=4)
    resolve(clashing, {"b.py": source("b", l5="both = 2")})
    edited = clashing.read("patches/0001.patch").replace("ours = 1", "ours = 11")
    write_files(clashing.folder, {"patches/0001.patch": edited})
    assert "0001.patch conflicts" in clashing.fork("bump", "--continue", expect=4).err
    [kept] = clashing.folder.glob(".fork/conflict-*/a.py")
    assert kept.read_text() == source("a", l5="both = 1")


def test_markers_take_the_files_line_ends_and_none_may_be_left(story):
    def dos(**changed):
        return {"d.txt": source("d", **changed).replace("\n", "\r\n")}

    story.fix("0001.patch", dos())
    story.fix("0002.patch", dos(l5="ours"))
    story.upstream.commit("Clash", dos(l5="theirs"), tag="v2")
    story.patches["0002.patch"] = story.patches["0002.patch"][0], "none"
    story.write()
    story.fork("bump", "v2", "--propose", "0001", expect=4)
    assert "\n" not in story.read(".fork/conflict/d.txt").replace("\r\n", "")
    resolve(story, dos(l5="theirs\n=======\nours"))
    assert "d.txt:6: still holds" in story.fork("bump", "--continue", expect=4).err


def kept_aside(story):
    files = (path for path in story.folder.glob(".fork/conflict-*/**/*") if path.is_file())
    return sorted(path.read_text() for path in files)


@pytest.mark.parametrize("name", ["a.pyi", "a.py.in", ".env", ".github/ci.yml", "lib/a.py.bak"])
def test_a_new_file_stops_the_command_whatever_its_name(clashing, name):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": source("a"), name: "mine\n"})
    assert f"{name}: is not one of" in clashing.fork("bump", "--continue", expect=4).err


def test_backups_stop_nothing_and_are_kept(clashing):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": source("a", l5="both = 1"), "a.py.orig": "first try\n"})
    assert "are kept in" in clashing.fork("bump", "--continue", expect=4).err
    resolve(clashing, {"b.py": source("b", l5="both = 2"), "b.py~": "second try\n"})
    resolve(clashing, {"__pycache__/b.pyc": "cache"})
    assert "keeping your files" in clashing.fork("bump", "--continue").err
    assert kept_aside(clashing) == ["first try\n", "second try\n"]


@pytest.mark.parametrize("data", [b"%s\n", b"\0%s"])
def test_a_missing_file_is_no_deletion(story, data):
    story.upstream.git("tag", "-f", "v1", story.upstream.commit("Add", {"d": data % b"base"}))
    story.fix("0001.patch", {"d": data % b"ours"})
    story.patches["0001.patch"] = story.patches["0001.patch"][0], "none"
    story.upstream.commit("Clash", {"d": data % b"theirs"}, tag="v2")
    story.write()
    story.fork("bump", "v2", expect=4)
    opened = story.read(".fork/conflict/d")
    resolve(story, {"d": None})
    assert "d: was missing" in story.fork("bump", "--continue", expect=4).err
    assert story.read(".fork/conflict/d") == opened


@pytest.mark.parametrize("command", [["bump", "v2"], ["refresh"]])
def test_a_file_that_the_patch_deletes_may_be_deleted(story, command):
    story.carry("0001.patch", {"a.py": None}, "none")
    story.upstream.commit("Edit", {"a.py": source("a", l5="theirs = 1")}, tag="v2")
    story.write()
    if command == ["refresh"]:  # with no base to merge from
        write_files(story.folder, {"fork.yaml": story.read("fork.yaml").replace("v1", "v2")})
    story.fork(*command, expect=4)
    resolve(story, {"a.py": None})
    story.fork(command[0], "--continue")
    assert "-theirs = 1" in story.read("patches/0001.patch")


def test_abort_keeps_every_edit_aside_and_nothing_else(clashing):
    clashing.fork("bump", "v2", expect=4)
    clashing.fork("bump", "--abort")
    assert kept_aside(clashing) == []
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": "done\n"})
    clashing.fork("bump", "--continue", expect=4)
    resolve(clashing, {"b.py": "half done\n", "notes.txt": "notes\n"})
    assert "your edits are kept in" in clashing.fork("bump", "--abort").out
    assert kept_aside(clashing) == ["done\n", "half done\n", "notes\n"]


@pytest.mark.parametrize("record", [b"", b'{"command": "\xff"}', b"[]", None])
def test_a_damaged_or_lost_record_costs_no_edit(clashing, record):
    clashing.fork("bump", "v2", expect=4)
    resolve(clashing, {"a.py": "my work\n"})
    write_files(clashing.folder, {".fork/conflict.json": record})
    if record is not None:
        assert "conflict.json: is damaged" in clashing.fork("bump", "--continue", expect=2).err
        clashing.fork("bump", "--abort")
    clashing.fork("bump", "v2", expect=4)
    assert kept_aside(clashing) == ["my work\n"]


def test_what_git_hides_or_resets_in_the_folder_is_not_lost_in_silence(story):
    story.carry("p", {"a.py": source("a", l5="ours = 1"), "c.py": "ours\n"}, "none")
    story.upstream.commit("Drift", {"a.py": source("a", l5="theirs = 1")}, tag="v2")
    story.write()
    work = story.folder / ".fork/conflict"

    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=work, check=True
        )

    story.fork("bump", "v2", expect=4)
    write_files(work, {"a.py": "committed\n"})
    git("commit", "-qam", "One try")
    git("checkout", "-q", "HEAD~")
    write_files(work, {"a.py": "stashed\n"})
    git("stash", "-q")
    story.fork("bump", "--abort")
    [kept] = story.folder.glob(".fork/conflict-*/*.diff")
    assert {"+committed", "+stashed"} <= {*kept.read_text().splitlines()}

    story.fork("bump", "v2", expect=4)
    git("reset", "-q", "--hard")
    write_files(work, {"a.py": source("a", l5="both = 1")})
    assert "p no longer changes c.py" in story.fork("bump", "--continue").err
