"""Patches that do not fit the pin: merged from the blob that they name, or placed with fuzz."""

import gzip
import random
import shutil
import subprocess
from dataclasses import replace

import pytest

from fork.git.files import File
from fork.patching.apply.fuzz import place_loosely
from fork.patching.apply.placement import Text
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.without_base import merge_without_base
from tests.patching.trees import lines, patch_between, tree
from tests.support.cli import write_overlay
from tests.support.repo import write_files
from tests.support.story import source

CHANGE = patch_between(tree(f="a b c old d e f"), tree(f="a b c new d e f"))


@pytest.mark.parametrize(
    ("file", "place"),
    [
        ("0 A b c old d e f", (1, 1)),
        ("a B c old d E f", (0, 2)),
        ("a b c old d", (0, 2)),
        ("a b C old d e f", None),
        ("A b c old d e f  A b c old d e f", None),
        ("A b c old d e f  A b c old d e F", (0, 1)),
        ("A b c old d e F  A b c old d e f", None),  # GNU patch would take the worse one
        ("A B c old d e f  A b c new d e f", None),  # it is there already
    ],
)
def test_where_a_hunk_goes(file, place):
    assert place_loosely(Text(lines(file)), CHANGE.diffs[0].hunks[0]) == place


@pytest.mark.skipif(not shutil.which("patch"), reason="needs GNU patch")
def test_every_place_is_gnu_patchs(tmp_path):
    chance, placed = random.Random(1), 0
    for _ in range(250):
        old = chance.choices("abcdefgh", k=chance.randint(3, 14))
        at = chance.randrange(len(old))
        new, stale = [*old[:at], "NEW", *old[at + chance.randint(0, 1) :]], list(old)
        for _ in range(chance.randint(1, 3)):
            spot = chance.randrange(len(stale) + 1)
            stale[spot : spot + chance.randint(0, 1)] = chance.choices(
                "abcx", k=chance.randint(0, 2)
            )
        change = patch_between(tree(f=" ".join(old)), tree(f=" ".join(new)))
        [hunk], text = change.diffs[0].hunks, Text(lines(" ".join(stale)))
        if (place := place_loosely(text, hunk)) and place.fuzz:
            write_files(tmp_path, {"f": text.data})
            command = ["patch", "--force", "--silent", "--output=-", "f"]
            done = subprocess.run(command, cwd=tmp_path, input=change.data, capture_output=True)
            assert done.stdout.split().index(b"NEW") == place.at + hunk.leading
            placed += 1
    assert placed > 40


@pytest.mark.parametrize(("function", "is_taken"), [("read", True), ("write", False)])
def test_fuzz_keeps_a_hunk_in_the_function_that_it_names(function, is_taken):
    diff = b"--- a/f.c\n+++ b/f.c\n@@ -9,4 +9,5 @@ int read(int fd)\n"
    diff += b" \ta;\n \tb;\n+\tnew;\n \tc;\n \td;\n"
    patch = replace(read_patch(diff, name="p"), allows_fuzz=True)
    file = File(f"int {function}(long fd)\n{{\n\tA;\n\tb;\n\tc;\n\tD;\n}}\n".encode())
    assert bool(merge_without_base(patch, {"f.c": file}).conflicts) != is_taken


def stale_diff(story, **changed):
    """A diff of a.py at v1, which does not fit v2."""
    write_files(story.upstream.path, {"a.py": source("a", **changed)})
    diff = story.upstream.git("diff") + "\n"
    story.upstream.git("checkout", "a.py")
    return diff


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_refresh_merges_from_the_blob_that_a_patch_names(story, is_mirrored):
    first = stale_diff(story, l15="ours = 1")
    write_files(story.upstream.path, {"a.py": source("a", l15="ours = 1")})
    story.upstream.git("add", "a.py")
    second = stale_diff(story, l15="ours = 2")  # its blob is the first patch's result
    story.upstream.commit("Drift", {"a.py": source("a", l13="theirs = 1")}, tag="v2")
    story.upstream.git("prune")
    url = story.upstream.url if is_mirrored else story.upstream.path
    write_overlay(story.folder, url, "v2", {"1": (first, "none"), "2": (second, "none")})
    rows = story.rows("refresh")
    assert [(row["result"], row["fuzzed"]) for row in rows.values()] == [("merged", [])] * 2
    assert story.patched("v2", "a.py") == source("a", l13="theirs = 1", l15="ours = 2")


def test_fuzz_takes_the_hunks_that_have_a_place_and_leaves_the_rest(story):
    diff = stale_diff(story, l5="ours = 1", l25="ours = 2").replace("index ", "index 0")
    drift = {"l2": "theirs = 1", "l24": "theirs = 2"}
    story.upstream.commit("Drift", {"a.py": source("a", **drift)}, tag="v2")
    write_overlay(story.folder, story.upstream.path, "v2", {"p": (diff, "none")})
    story.fork("refresh", expect=4)
    assert story.read(".fork/conflict/a.py").count("<<<<<<<") == 2
    story.fork("refresh", "--abort")
    story.fork("refresh", "--fuzz", expect=4)
    assert story.read(".fork/conflict/a.py").count("<<<<<<<") == 1
    wanted = source("a", l5="ours = 1", l25="ours = 2", **drift)
    write_files(story.folder, {".fork/conflict/a.py": wanted})
    rows = story.rows("refresh", "--continue")
    assert rows["p"]["fuzzed"] == [{"path": "a.py", "hunk": 1, "line": 2, "fuzz": 1}]
    assert story.patched("v2", "a.py") == wanted


def test_each_mail_of_a_compressed_file_keeps_its_diff_under_fuzz(story):
    once = story.carry("once", {"a.py": source("a", l15="ours = 1")})
    twice = story.carry("twice", {"a.py": source("a", l15="ours = 2")})
    mails = (story.upstream.patch(once) + story.upstream.patch(twice)).replace(
        b"index ", b"index 0"
    )
    story.upstream.commit("Drift", {"a.py": source("a", l12="theirs = 1")}, tag="v2")
    write_overlay(story.folder, story.upstream.path, "v2", {"p.gz": (gzip.compress(mails), "none")})
    assert "placed 2 hunks with fuzz" in story.fork("refresh", "--fuzz").text
    rewritten = gzip.decompress((story.folder / "patches/p.gz").read_bytes())
    assert [mail.count(b"@@ -") for mail in rewritten.split(b"Subject: ")] == [0, 1, 1]
    assert story.patched("v2", "a.py") == source("a", l12="theirs = 1", l15="ours = 2")
