from fork.context import Context
from fork.formats.fork_md import END, START
from fork.ledger.ledger import Ledger
from fork.operations.drop import drop
from fork.operations.status import status
from fork.overlay.overlay import editing
from fork.series.fixes import entry_for
from fork.series.patches import remove_patch
from tests.support.repo import contents, write_files
from tests.support.story import source


def retire_on_record(story, name):
    """The gate's own tests cover how a patch earns this."""
    with editing(story.folder) as overlay:
        mention = entry_for(overlay, name)
        remove_patch(overlay, Ledger(overlay), "retired", mention, commit=None, reason="released")
        overlay.publish()


def test_a_dropped_patch_comes_back_in_its_place(story):
    story.carry("0001.patch", {"a.py": "import os\n" + source("a")})
    story.carry("0002.patch", {"a.py": "import os\n" + source("a", l20="ours = 2")})
    story.write()
    before = contents(story.folder)
    story.fork("drop", "0001", expect=2)
    story.fork("drop", "0001", "--reason", " ", expect=2)
    story.fork("drop", "0001", "--reason", "no longer used")
    assert story.read("series") == "0002.patch\n"
    story.fork("check")
    story.fork("restore", "0001", "--reason", "used after all")
    for path in ("series", "patches/0001.patch", "patches/0002.patch"):
        assert contents(story.folder)[path] == before[path]
    dropped, restored = story.events()
    assert (dropped["kind"], dropped["reason"]) == ("dropped", "no longer used")
    assert (restored["undoes"], restored["reason"]) == (dropped["id"], "used after all")
    story.fork("check")
    assert "already carried" in story.fork("restore", "0001", expect=2).err


def test_a_drop_called_from_python_updates_the_page(story):
    story.carry("0001.patch", {"a.py": "import os\n" + source("a")})
    story.write()
    write_files(story.folder, {"FORK.md": f"{START}\n{END}\n"})
    drop(Context(story.folder), "0001", "no longer used")
    assert "no longer used" in story.read("FORK.md")
    story.fork("check")


def test_a_context_sees_the_edit_that_was_made_through_it(story):
    story.carry("0001.patch", {"a.py": "import os\n" + source("a")})
    story.write()
    context = Context(story.folder)
    assert len(status(context).rows) == 1
    drop(context, "0001", "no longer used")
    assert status(context).rows == []


def test_dropping_what_another_patch_builds_on_opens_a_conflict(story):
    story.carry("0001.patch", {"a.py": source("a", l5="first = 1")})
    story.carry("0002.patch", {"a.py": source("a", l5="second = 2")})
    story.write()
    assert "builds on 0001.patch" in story.fork("drop", "0001", "--reason", "x", expect=4).err
    write_files(story.folder, {".fork/conflict/a.py": source("a", l5="second = 2")})
    story.fork("drop", "--continue")
    assert story.events()[0]["reason"] == "x"
    story.fork("check")


def test_an_unreadable_patch_can_be_dropped(story):
    story.patches["0001.patch"] = b"not a diff\n", "none"
    story.write()
    story.fork("drop", "0001", "--reason", "damaged")
    story.fork("check")


def retired_at_v2(story):
    fix = story.fix("0001.patch", {"a.py": source("a", l15="fixed = check(limit)")})
    story.upstream.git("tag", "v2")
    story.upstream.git("revert", "--no-edit", fix)
    story.upstream.commit("Nearby", {"a.py": source("a", l12="theirs = 1")}, tag="v3")
    story.write()
    story.fork("bump", "v2")
    retire_on_record(story, "0001.patch")
    story.fork("check")


def test_a_retired_patch_whose_fix_is_reverted_fails_check_until_restored(story):
    retired_at_v2(story)
    [regressed] = story.fork("status", "v3", "--json").json["regressed"]
    assert (regressed["name"], regressed["history"]) == ("0001.patch", "reverted")
    assert "fork restore 0001.patch" in story.fork("bump", "v3").out
    assert "regressed" in story.fork("check", expect=1).out
    story.fork("restore", "0001")
    story.fork("check")
    assert story.patched("v3", "a.py") == source("a", l12="theirs = 1", l15="fixed = check(limit)")


def test_a_rollback_regresses_too_and_a_drop_settles_it(story):
    retired_at_v2(story)
    assert story.fork("bump", "v1", "--json").json["regressed"][0]["history"] == "absent"
    story.fork("check", expect=1)
    story.fork("drop", "0001", "--reason", "we do not use that path")
    story.fork("check")


def test_a_retired_patch_is_not_restored_onto_a_pin_that_has_it(story):
    retired_at_v2(story)
    before = contents(story.folder)
    assert "already there" in story.fork("restore", "0001", expect=1).err
    assert contents(story.folder) == before


def test_cancelling_a_proposal_keeps_the_old_pin_as_its_control(story):
    story.fix("0001.patch", {"a.py": source("a", l15="fixed = True")})
    story.upstream.git("tag", "v2")
    story.write()
    story.fork("bump", "v2")
    assert "does not apply" in story.fork("restore", "0001").out
    assert story.read("series") == "0001.patch\n"
    story.fork("bump", "v2")
    with editing(story.folder) as overlay:
        assert Ledger(overlay).last_carried("0001.patch").tag == "v1"


def test_patches_that_the_pin_already_has_do_not_block_one_another(story):
    story.fix("0001.patch", {"a.py": source("a", l5="one = 1")})
    story.fix("0002.patch", {"a.py": source("a", l5="one = 1", l25="two = 2")})
    story.upstream.git("tag", "v2")
    story.carry("0003.patch", {"a.py": source("a", l15="ours = 1")}, refs="none")
    story.write()
    story.fork("bump", "v2")
    story.fork("restore", "0001")
    story.fork("restore", "0002")
    story.fork("drop", "0003", "--reason", "for a while")
    story.fork("restore", "0003")
    story.fork("drop", "0001", "--reason", "upstream has it")
    story.fork("drop", "0002", "--reason", "upstream has it")
    story.fork("check")
    assert story.read("series") == "0003.patch\n"


def test_comments_leave_with_a_patch_and_come_back_with_it(story):
    for name in "ab":
        story.carry(f"{name}.patch", {f"{name}.py": source(name, l5="ours = 1")}, "none")
    typed = {
        "series": b"# Ours\r\n\r\n# s\xe9curit\xe9\r\na.patch  # OPS-1\r\nb.patch\r\n",
        "upstream.map": b"# Ours\n\n# never sent\na.patch none  # OPS-2\nb.patch none\n",
    }
    story.write(typed)
    story.fork("drop", "a", "--reason", "a trial")
    assert story.read("series") == "# Ours\r\n\r\nb.patch\r\n"
    story.fork("restore", "a")
    assert {name: (story.folder / name).read_bytes() for name in typed} == typed
