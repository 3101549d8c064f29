import shutil

from tests.support.repo import write_files
from tests.support.story import source


def test_every_problem_is_listed_at_once_with_its_place(story):
    story.fix("pending.patch", {"a.py": source("a", l5="fixed = 1")})
    story.upstream.git("tag", "v2")
    story.carry("rejected.patch", {"b.py": source("b", l5="ours = 1")})
    story.write(
        {"pin.txt": "server==1\n"}, pins=[{"file": "pin.txt", "pattern": "server=={version}"}]
    )
    story.fork("bump", "v2")
    [event] = story.folder.glob("ledger/*.json")
    edits = {
        "series": story.read("series") + "lost.patch\n",
        "upstream.map": story.read("upstream.map") + "unlisted.patch none\n",
        "patches/stray.patch": "x",
        "patches/rejected.patch": story.read("patches/rejected.patch").replace(
            "-b_value", "-other"
        ),
        "pin.txt": "server==1\n",
        event: event.read_text().replace("propose", "keep"),
    }
    write_files(story.folder, edits)
    problems = story.fork("check", "--json", expect=1).json["problems"]
    assert [(problem["check"], problem["file"]) for problem in problems] == [
        ("files", "series"),
        ("files", "series"),
        ("files", "upstream.map"),
        ("files", "patches/stray.patch"),
        ("pins", "pin.txt"),
        ("pending", "series"),
        ("ledger", f"ledger/{event.name}"),
        ("round-trip", "patches/rejected.patch"),
    ]
    assert [problem["line"] for problem in problems[:3]] == [3, 3, 3]


def test_no_outranks_could_not_tell(story):
    story.write()
    shutil.rmtree(story.upstream.path)
    assert "skipped" in story.fork("check", expect=3).out
    write_files(story.folder, {"series": "lost.patch\n"})
    story.fork("check", expect=1)


def test_lost_ledger_bytes_are_noticed(story):
    story.carry("0001.patch", {"a.py": source("a", l5="ours = 1")})
    story.write()
    story.fork("drop", "0001", "--reason", "x")
    shutil.rmtree(story.folder / "ledger/patches")
    assert "is missing" in story.fork("check", expect=1).out


def test_a_ref_that_upstream_lacks_is_a_warning_with_its_line(story):
    for name, ref in (("a", "0123456789" * 4), ("b", "pr:99")):
        story.carry(f"{name}.patch", {f"{name}.py": source(name, l5="ours = 1")}, refs=ref)
    story.write()
    warnings = story.fork("check", "--json").json["warnings"]
    assert [(w["file"], w["line"]) for w in warnings] == [("upstream.map", 1), ("upstream.map", 2)]
    assert all("was not found" in warning["message"] for warning in warnings)
