"""`fork checkout` and `fork export`, with real git between them."""

import hashlib
import json
import os
import shutil

import pytest

from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, contents, write_files

TEXT = "".join(f"line {number}\n" for number in range(1, 41))
PLAIN = (
    b"Description: Shout in b\n# a comment\nForwarded: no\n\n"
    b"Index: src/b.txt\n--- src.orig/b.txt\t2026-01-01\n+++ src/b.txt\n@@ -1 +1 @@\n-b\n+B\n"
)
NAMES = ["0001-five.patch", "0002-thirty.patch", "shout.diff"]


@pytest.fixture
def overlay(upstream, tmp_path):
    upstream.commit("Start", {"a.txt": TEXT, "b.txt": "b\n", "dos.txt": "x\r\n"}, tag="v1")
    text = TEXT.replace("line 5\n", "line 5\nfive and a half\n")
    five = upstream.commit("Add a half\n\nBecause of café.", {"a.txt": text})
    thirty = upstream.commit("Fix thirty", {"a.txt": text.replace("line 30", "thirty")})
    patches = [(upstream.patch(five), five), (upstream.patch(thirty), thirty), (PLAIN, "none")]
    return write_overlay(
        tmp_path / "overlay", upstream.url, "v1", dict(zip(NAMES, patches, strict=True))
    )


@pytest.fixture
def work(overlay, tmp_path):
    fork(overlay, "checkout", tmp_path / "my wörk")
    return Repo(tmp_path / "my wörk")


def series(overlay):
    return (overlay / "series").read_text().split()


def events(overlay):
    found = [json.loads(path.read_text()) for path in sorted(overlay.glob("ledger/*.json"))]
    return [(event["kind"], event["patch"], event["reason"]) for event in found]


def rebuild(work, *commits):
    oids = [work.git("rev-parse", commit) for commit in commits]
    work.git("reset", "-q", "--hard", "v1")
    work.git("cherry-pick", *oids)


def export(overlay, work, *options):
    """Export, and see that the series then gives the checkout's very files, exactly."""
    ran = fork(overlay, "export", work.path, *options)
    stock = work.path.parent / "stock"
    shutil.rmtree(stock, ignore_errors=True)
    shutil.unpack_archive(_archive(work), stock)
    applied = fork(overlay, "apply", stock, "--json").json
    assert contents(stock) == contents(work.path)
    assert not any(patch["moved"] for patch in applied["patches"])
    return ran


def _archive(work):
    work.git("archive", "-o", "../v1.zip", "v1")
    return work.path.parent / "v1.zip"


def test_each_patch_is_a_commit_on_the_pin_and_no_edit_changes_no_byte(overlay, work, upstream):
    assert work.git("log", "--format=%s", "v1..").split("\n") == [
        "Shout in b",
        "Fix thirty",
        "Add a half",
    ]
    assert work.git("rev-parse", "HEAD~3") == upstream.git("rev-parse", "v1")
    before = contents(overlay)
    assert "nothing changed" in export(overlay, work).out
    assert contents(overlay) == before


def test_a_patch_with_an_offset_keeps_its_bytes_too(overlay, tmp_path):
    patch = overlay / "patches" / NAMES[0]
    patch.write_bytes(patch.read_bytes().replace(b"@@ -3,6 +3,7", b"@@ -9,6 +9,7"))
    before = contents(overlay)
    fork(overlay, "checkout", tmp_path / "work")
    fork(overlay, "export", tmp_path / "work")
    assert contents(overlay) == before


def test_the_checkout_outlives_the_cache_and_the_upstream(overlay, work, upstream):
    shutil.rmtree(upstream.path)
    shutil.rmtree(os.environ["FORK_CACHE_DIR"])
    work.git("fsck", "--strict")
    work.commit("Add c", {"c.txt": "c\n"})
    export(overlay, work)


def test_an_amended_commit_changes_only_its_own_hunks(overlay, work):
    before = contents(overlay)
    write_files(work.path, {"b.txt": "BB\n"})
    work.git("commit", "-qa", "--amend", "--no-edit", "--cleanup=strip")
    export(overlay, work)
    kept = {f"ledger/patches/{hashlib.sha256(PLAIN).hexdigest()}": PLAIN}
    assert contents(overlay) == before | kept | {"patches/shout.diff": PLAIN.replace(b"+B", b"+BB")}


def test_reordering_changes_the_series_and_only_line_numbers(overlay, work):
    thirty = (overlay / "patches" / NAMES[1]).read_bytes()
    rebuild(work, "HEAD~1", "HEAD", "HEAD~2")
    export(overlay, work)
    assert series(overlay) == [NAMES[1], NAMES[2], NAMES[0]]
    assert (overlay / "patches" / NAMES[1]).read_bytes() == thirty.replace(
        b"-28,7 +28,7", b"-27,7 +27,7"
    )


def test_a_new_commit_gets_a_name_a_map_line_and_an_event_once(overlay, work):
    work.commit(
        "Add a logo\n\n--- a/x\n+++ b/x\n@@ -1 +1 @@", {"logo.png": b"\0\1", "dos.txt": "y\r\n"}
    )
    export(overlay, work)
    after = contents(overlay)
    assert series(overlay) == [*NAMES, "0003-add-a-logo.patch"]
    assert b"0003-add-a-logo.patch none\n" in after["upstream.map"]
    assert b"Subject: [PATCH] Add a logo\n" in after["patches/0003-add-a-logo.patch"]
    assert events(overlay) == [("added", "0003-add-a-logo.patch", "Add a logo")]
    export(overlay, work)
    assert contents(overlay) == after


def test_a_pick_from_upstream_is_mapped_to_its_commit(overlay, work, upstream):
    fix = upstream.commit("Add c", {"c.txt": "c\n"})
    work.git("fetch", "-q", "--unshallow", "upstream")
    work.git("cherry-pick", "-x", fix)
    export(overlay, work)
    assert f"0003-add-c.patch {fix}\n" in (overlay / "upstream.map").read_text()


def test_a_new_message_rewords_the_header_and_keeps_the_name(overlay, work):
    rebuild(work, "HEAD", "HEAD~1", "HEAD~2")
    work.git("commit", "-q", "--amend", "-m", "Better title\n\nBetter reason.")
    export(overlay, work)
    text = (overlay / "patches" / NAMES[0]).read_text()
    assert "From: Test <test@example.com>\n" in text
    assert "Subject: [PATCH] Better title\n" in text
    assert "\n\nBetter reason.\n---\n a.txt | 1 +\n" in text


def test_squashing_and_splitting_keep_the_upstream_commits(overlay, work, upstream):
    five, thirty = upstream.git("rev-parse", "HEAD~1", "HEAD").split()
    rebuild(work, "HEAD", "HEAD~2", "HEAD~1")
    work.git("reset", "-q", "--soft", "HEAD~1")
    work.git("commit", "-q", "--amend", "--no-edit")
    export(overlay, work)
    assert events(overlay) == [("dropped", NAMES[1], f"squashed into {NAMES[0]}")]
    assert f"{NAMES[0]} {five} {thirty}\n" in (overlay / "upstream.map").read_text()

    both = (work.path / "a.txt").read_text()
    work.git("reset", "-q", "--hard", "HEAD~1")
    work.commit("First half", {"a.txt": both.replace("thirty", "line 30")})
    work.commit("Second half", {"a.txt": both})
    export(overlay, work)
    assert series(overlay) == [NAMES[2], NAMES[0], "0003-second-half.patch"]
    assert f"0003-second-half.patch {five} {thirty}\n" in (overlay / "upstream.map").read_text()


def test_a_patch_leaves_only_on_the_record(overlay, work):
    before = contents(overlay)
    work.git("reset", "-q", "--hard", "HEAD~1")
    assert "--reason" in fork(overlay, "export", work.path, expect=1).err
    assert contents(overlay) == before
    export(overlay, work, "--reason", "too loud")
    assert series(overlay) == NAMES[:2]
    assert events(overlay) == [("dropped", "shout.diff", "too loud")]
    assert PLAIN in contents(overlay / "ledger").values()


def test_a_retiring_patch_has_no_commit_and_stays_as_it_is(overlay, tmp_path):
    write_files(overlay, {"series": f"{NAMES[0]}\r\n{NAMES[1]}\r\n# retiring: shout.diff"})
    before = contents(overlay)
    fork(overlay, "checkout", tmp_path / "work")
    assert (tmp_path / "work" / "b.txt").read_text() == "b\n"
    fork(overlay, "export", tmp_path / "work")
    assert contents(overlay) == before


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda work: write_files(work.path, {"b.txt": "mine\n"}), "uncommitted changes"),
        (lambda work: write_files(work.path, {"new.txt": "mine\n"}), "untracked files"),
        (lambda work: work.commit("Mine", {"b.txt": "mine\n"}), "not exported"),
        (lambda work: shutil.rmtree(work.path / ".git"), "not empty"),
    ],
)
def test_checkout_overwrites_no_work(overlay, work, spoil, complaint):
    spoil(work)
    before = contents(work.path)
    assert complaint in fork(overlay, "checkout", work.path, expect=1).err
    assert contents(work.path) == before


def test_a_clean_checkout_follows_the_overlay_to_a_new_pin(overlay, work, upstream):
    upstream.git("checkout", "-q", "v1")
    upstream.commit("Release", {"c.txt": "c\n"}, tag="v2")
    config = overlay / "fork.yaml"
    config.write_text(config.read_text().replace("v1", "v2"))
    assert "the pin was v1" in fork(overlay, "export", work.path, expect=1).err
    fork(overlay, "checkout", work.path)
    assert work.git("rev-parse", "HEAD~3") == upstream.git("rev-parse", "v2")
    assert (work.path / "c.txt").exists()


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"patches/shout.diff": PLAIN.replace(b"+B", b"+C")}, "shout.diff has changed"),
        ({"series": "\n".join(NAMES[:2])}, "shout.diff is no longer carried"),
        ({"series": "\n".join([NAMES[2], *NAMES[:2]])}, "another order"),
        ({"series": "\n".join([*NAMES, "new"]), "patches/new": PLAIN}, "new is new"),
    ],
)
def test_export_does_not_undo_a_change_to_the_overlay(overlay, work, files, complaint):
    write_files(overlay, files)
    before = contents(overlay)
    assert complaint in fork(overlay, "export", work.path, expect=1).err
    assert contents(overlay) == before


def test_export_refuses_what_is_not_a_finished_series(overlay, work, upstream):
    assert "not made by" in fork(overlay, "export", upstream.path, expect=2).err
    write_files(work.path, {"b.txt": "mine\n"})
    assert "uncommitted" in fork(overlay, "export", work.path, expect=1).err
    work.commit("fixup! Shout in b")
    assert "--autosquash" in fork(overlay, "export", work.path, expect=1).err
    work.git("reset", "-q", "--hard", "HEAD~1")
    work.commit("Nothing")
    assert "changes nothing" in fork(overlay, "export", work.path, expect=1).err
    work.git("checkout", "-q", "-b", "side", "v1")
    work.commit("Side", {"side.txt": "s\n"})
    work.git("merge", "-q", "patches")
    assert "straight line" in fork(overlay, "export", work.path, expect=1).err


def test_an_export_killed_after_the_overlay_changed_can_be_run_again(overlay, work):
    state = work.path / ".git" / "fork-checkout.json"
    old_state = state.read_bytes()
    work.commit("Add c", {"c.txt": "c\n"})
    export(overlay, work)
    after = contents(overlay)
    state.rename(state.with_suffix(".next.json"))
    state.write_bytes(old_state)
    export(overlay, work)
    assert contents(overlay) == after


def test_the_users_git_configuration_makes_no_difference(overlay, tmp_path, monkeypatch):
    settings = "[core]\nautocrlf=true\n[diff]\nnoprefix=true\ncontext=0\n[commit]\ngpgsign=true\n"
    write_files(tmp_path, {"gitconfig": settings + "[color]\nui=always\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    fork(overlay, "checkout", tmp_path / "work")
    work = Repo(tmp_path / "work")
    work.git("config", "diff.noprefix", "true")
    assert (work.path / "b.txt").read_bytes() == b"B\n"
    work.commit("Edit", {"dos.txt": "y\r\n"})
    export(overlay, work)
    assert (
        b"+++ b/dos.txt\n@@ -1 +1 @@\n-x\r\n+y\r\n" in contents(overlay)["patches/0003-edit.patch"]
    )


def test_an_empty_series_on_a_sha256_upstream(tmp_path):
    upstream = Repo(tmp_path / "upstream", "--object-format=sha256")
    upstream.commit("Start", {"a.txt": "a\n"}, tag="v1")
    overlay = write_overlay(tmp_path / "overlay", upstream.path, "v1")
    fork(overlay, "checkout", tmp_path / "work")
    work = Repo(tmp_path / "work")
    work.commit("First", {"a.txt": "b\n"})
    export(overlay, work)
    assert series(overlay) == ["0001-first.patch"]


def test_rewording_keeps_a_latin_1_author(overlay, tmp_path):
    old = b"From: Ren\xe9 <test@example.com>\nSubject: Shout\n\n" + PLAIN.partition(b"\n\n")[2]
    write_files(overlay, {"patches/shout.diff": old})
    fork(overlay, "checkout", tmp_path / "work")
    work = Repo(tmp_path / "work")
    work.git("commit", "-q", "--amend", "-m", "Shout louder")
    export(overlay, work)
    assert (overlay / "patches/shout.diff").read_bytes() == old.replace(b"Shout", b"Shout louder")


def test_a_commit_whose_export_was_discarded_keeps_a_branch(overlay, work):
    before = contents(overlay)
    mine = work.commit("Mine", {"new.txt": "mine\n"})
    fork(overlay, "export", work.path)
    write_files(overlay, dict.fromkeys(contents(overlay)) | before)
    [branch] = fork(overlay, "checkout", work.path, "--json").json["kept"]
    assert work.git("rev-parse", branch) == mine
    assert not (work.path / "new.txt").exists()


def test_no_branch_is_made_for_what_the_overlay_or_its_ledger_holds(overlay, work):
    work.commit("Mine", {"new.txt": "mine\n"})
    fork(overlay, "export", work.path)
    fork(overlay, "drop", "shout", "--reason", "too loud")
    assert fork(overlay, "checkout", work.path, "--json").json["kept"] == []


def test_a_commit_on_the_pins_branch_is_kept(overlay, work):
    work.git("checkout", "-q", "pin")
    mine = work.commit("On the wrong branch", {"new.txt": "mine\n"})
    work.git("checkout", "-q", "patches")
    assert f"on the branch fork-kept/{mine[:12]}" in fork(overlay, "checkout", work.path).out
    assert work.git("rev-parse", f"fork-kept/{mine[:12]}") == mine


@pytest.mark.parametrize("command", ["checkout", "export"])
def test_a_damaged_record_of_the_checkout_is_named(overlay, work, command):
    write_files(work.path, {".git/fork-checkout.json": b'{"tag": "\xff'})
    assert "fork-checkout.json: is damaged" in fork(overlay, command, work.path, expect=2).err


def test_after_an_export_from_another_branch_the_hint_leads_out(overlay, work):
    work.git("checkout", "-q", "-b", "trial")
    work.commit("Mine", {"b.txt": "mine\n"})
    fork(overlay, "export", work.path)
    assert "`git branch -m patches NAME`" in fork(overlay, "checkout", work.path, expect=1).text
    work.git("branch", "-m", "patches", "earlier")
    fork(overlay, "checkout", work.path)
    assert work.git("branch", "--show-current") == "patches"
    assert (work.path / "b.txt").read_text() == "mine\n"
