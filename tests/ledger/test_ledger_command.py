"""`fork ledger`: a patch's life, found by any of its names, in each format."""

import re
import shutil

import pytest

from fork.ledger.events import Event, PatchEntry, Snapshot
from tests.ledger.test_markdown import AWKWARD, shown
from tests.support.cli import fork, write_overlay
from tests.support.html import Page
from tests.support.story import source

pytestmark = pytest.mark.libraries

FIX, PICK = "1234567" + "a" * 33, "b" * 40
ONE, TWO = "0001-one.patch", "0002-two.patch"


@pytest.fixture
def overlay(tmp_path, record):
    """0001 was retired, restored and dropped. 0003 has no event. No upstream exists."""
    patches = {
        TWO: ("", "https://github.com/acme/server/pull/45"),
        "0003-new.patch": ("Subject: Mend it (#77)\n\n--- a/x\n+see (#78)\n", "c" * 12),
    }
    folder = write_overlay(tmp_path / "o", "https://user:pw@github.com/acme/server", "v2", patches)
    one = PatchEntry(ONE, refs=["pr:123"])
    landed = PatchEntry(
        ONE, "cherry-picked", "propose", None, "picked\nsame lines", ["pr:123"], [FIX], PICK
    )
    kept = PatchEntry(TWO, "absent", "keep", reason="first in v3")
    verdicts = [
        PatchEntry(ONE, verdict="retirable", reason="passes"),
        PatchEntry(TWO, verdict="required"),
    ]
    record(
        folder,
        Event("added", "v1", patch=ONE, reason="it crashes", patches=[one]),
        Event("bumped", "v2", patches=[landed, kept], before=Snapshot("v1", "d" * 40, [])),
        Event("gated", "v2", artifact="sha256:" + "e" * 64, patches=verdicts),
        Event(
            "retired", "v2", patch=ONE, patches=[PatchEntry(ONE, "ancestor", verdict="retirable")]
        ),
        Event("restored", "v2", patch=ONE, reason="it came back", patches=[one]),
        Event("dropped", "v2", patch=ONE, reason="feature is off", patches=[one]),
    )
    return folder


def test_every_event_oldest_first(overlay):
    events = fork(overlay, "ledger", "--json").json["events"]
    assert [(e["kind"], e["patch"], e["history"], e["verdict"]) for e in events[:4]] == [
        ("added", ONE, None, None),
        ("bumped", None, None, None),
        ("gated", None, None, None),
        ("retired", ONE, "ancestor", "retirable"),
    ]
    assert {"id", "tag", "time", "reason", "artifact", "undoes"} <= events[0].keys()
    assert [patch["action"] for patch in events[1]["patches"]] == ["propose", "keep"]
    assert "from v1; 1 proposed, 1 kept" in fork(overlay, "ledger").out


def test_one_patchs_life(overlay):
    events = fork(overlay, "ledger", "0002", "--json").json["events"]
    assert [(e["kind"], e["patch"], e["history"], e["verdict"]) for e in events] == [
        ("bumped", TWO, "absent", None),
        ("gated", TWO, None, "required"),
    ]
    told = "dropped at v2.*pr:123.*it crashes.*proposed +cherry-picked: picked\n +same lines"
    told += ".*retirable +passes.*retired.*it came back.*feature is off"
    assert re.search(told, fork(overlay, "ledger", "0001").out, re.DOTALL)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((text, ONE) for text in ("pr:123", "#123", "123", "1234567", FIX.upper(), PICK[:7])),
        ("https://github.com/acme/server/pull/123/files", ONE),
        (f"https://github.com/acme/server/commit/{FIX}", ONE),
        (f"patches/{ONE}", ONE),
        ("45", TWO),
        ("c" * 40, "0003-new.patch"),
        ("#77", "0003-new.patch"),
    ],
)
def test_a_patch_is_found_by_any_of_its_names(overlay, text, name):
    assert [p["name"] for p in fork(overlay, "ledger", text, "--json").json["patches"]] == [name]


@pytest.mark.parametrize(
    "text", ["12", "0045", "#78", "000", "", "f" * 7, "https://github.com/else/where/pull/45"]
)
def test_a_near_miss_finds_nothing(overlay, text):
    fork(overlay, "ledger", text, expect=2)


def test_one_pull_request_may_stand_behind_two_patches(overlay, record):
    record(
        overlay, Event("added", "v2", patch="0004", patches=[PatchEntry("0004", refs=["pr:45"])])
    )
    assert "2 patches from this change" in fork(overlay, "ledger", "pr:45").out


def test_real_commands_leave_a_story_that_needs_no_upstream(story):
    commit = story.fix("0001-a.patch", {"a.py": source("a", l5="fixed")})
    story.upstream.git("tag", "v2")
    story.write()
    story.fork("bump", "v2")
    story.fork("drop", "0001", "--reason", "no probe")
    shutil.rmtree(story.upstream.path)
    events = story.fork("ledger", commit[:8], "--json").json["events"]
    assert [(e["kind"], e["history"]) for e in events] == [
        ("bumped", "ancestor"),
        ("dropped", None),
    ]


def test_a_damaged_ledger_is_shown_but_never_passes_for_whole(overlay):
    first, second, *_ = sorted((overlay / "ledger").glob("*.json"))
    first.write_text(first.read_text().replace("crashes", "limps"))
    second.unlink()
    ran = fork(overlay, "ledger", "--json", expect=2)
    assert len(ran.json["events"]) == 4
    assert f"{first.name}: was changed after it was written" in ran.json["error"]["message"]
    assert f"{second.name}: is missing" in ran.err
    assert "is damaged" in fork(overlay, "ledger", "--format", "html", expect=2).out


def test_order_survives_a_clock_that_runs_behind(overlay, record, monkeypatch):
    from fork.ledger.events import datetime

    class Slow(datetime):
        @classmethod
        def now(cls, zone):
            return cls(2001, 1, 1, tzinfo=zone)

    monkeypatch.setattr("fork.ledger.events.datetime", Slow)
    record(overlay, Event("promoted", "v2"))
    assert fork(overlay, "ledger", "--json").json["events"][-1]["kind"] == "promoted"


def test_each_mark_leads_to_its_evidence_and_nothing_is_loaded(overlay):
    html = fork(overlay, "ledger", "--format", "html").out
    page = Page(html)
    marks = {a["aria-label"]: a["href"][1:] for a in page.attributes if "aria-label" in a}
    assert list(marks) == [
        *("kept", "required"),
        *("added", "proposed", "retirable", "retired", "restored", "dropped"),
    ]
    assert "first in v3" in re.search(f'<tr id="{marks["kept"]}">.*?</tr>', html, re.DOTALL)[0]
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert {href[1:] for href in page.values("href") if href[0] == "#"} <= set(ids)
    assert "https://github.com/acme/server/pull/123" in page.values("href")
    assert not {"script", "link", "img"} & set(page.tags)
    assert "url(" not in html and "pw@" not in html


def test_a_rollback_is_a_column_of_its_own(overlay, record):
    record(
        overlay, Event("bumped", "v1", before=Snapshot("v2", "d" * 40, [])), Event("built", "v2")
    )
    html = fork(overlay, "ledger", "--format", "html").out
    assert re.findall(r'<th scope="col"[^>]*>(v\d)<', html) == ["v1", "v2", "v1"]


def test_awkward_text_stays_text_in_every_format(overlay, record):
    for text in AWKWARD:
        said = PatchEntry(text, text, "keep", text, text, [text], via=text)
        record(
            overlay,
            Event("added", text, patch=text, reason=text, patches=[said]),
            Event("gated", text, patches=[said]),
            Event("dropped", text, patch=text, reason=text, patches=[said]),
        )
    outputs = {f: fork(overlay, "ledger", "--format", f).out for f in ("text", "markdown", "html")}
    for output in outputs.values():
        assert not re.search(r"^\s*::|##\[|\r", output, re.MULTILINE)
    page, cells = Page(outputs["html"]), shown(re.sub(r"\*\*", "", outputs["markdown"]))
    assert not {"script", "img"} & set(page.tags)
    for text in (
        "a | b",
        "<script>alert(1)</script>",
        "::error::boom",
        "two\\nlines\\r\\n# heading",
    ):
        assert text in page.text and text in cells and text in outputs["text"]


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_an_empty_overlay_has_a_ledger_too(tmp_path, form):
    folder = write_overlay(tmp_path, "nowhere", "v1")
    assert "yet" in fork(folder, "ledger", "--format", form).out
