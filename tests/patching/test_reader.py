"""What the reader takes, and how it refuses the rest."""

import pytest

from fork import limits
from fork.errors import BadInput, Refused
from fork.patching.apply.in_memory import apply_series
from fork.patching.header import author_of
from tests.patching.trees import patch, tree

LABELS = "--- a/f\n+++ b/f\n"
HUNK = "@@ -1,2 +1,2 @@\n-one\n+uno\n two\n"
GIT = "diff --git a/f b/f\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LABELS + HUNK,
        (GIT + LABELS + HUNK).replace("\n", "\r\n"),
        LABELS + HUNK.rstrip("\n"),
        LABELS + HUNK + "-- \n2.39.0\n\n",
        "Why\x0c\n--- not a label\n\n  --- a/g\n  +++ b/g\n  @@ -1 +1 @@\n" + LABELS + HUNK,
        "Index: x/f\n"
        + "=" * 67
        + "\n--- x.orig/f\t(revision 3)\n+++ x/f\t(working copy)\n"
        + HUNK,
        "--- a/f.orig 2026-01-01 10:00:00\n+++ b/./f  2026-01-02 10:00:00\n" + HUNK,
        "--- f.orig\n+++ b//f\n" + HUNK,
        '--- "a/\\146"\n+++ "b/\\146"\n' + HUNK,
        LABELS + HUNK.replace("+1,2", "+70,2"),
        LABELS.replace("\n", "\t1970-01-01 00:00:00 +0000\n") + HUNK,
    ],
)
def test_a_patch_as_people_save_it_reads_like_a_clean_one(text):
    assert apply_series([patch(text)], tree(f="one two")) == tree(f="uno two")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("Only prose\n", 1, "no unified diff"),
        (LABELS + HUNK + "+dos\n", 7, "more lines than"),
        (LABELS + HUNK + " three\n\n-four\n", 9, "more lines than"),
        (LABELS + "@@ -1,2 +1,3 @@\n-one\n+uno\n", 3, "ends in the middle"),
        (LABELS + "@@ -1,2 +1,2 @@\n-one\nuno\n two\n", 5, "does not have the lines"),
        (LABELS + HUNK + "prose\n" + HUNK, 8, "belongs to no file"),
        (LABELS + "@@ -x +1 @@\n", 3, "malformed"),
        (LABELS + "@@ -1 +1 @@\n one\n", 1, "no hunk that changes"),
        (LABELS + "@@ -1,2 +1 @@\n-one\n\\ No newline\n two\n", 3, "goes on after"),
        (GIT + "index 1234567..89abcde 100644\n", 1, "changes to this file are missing"),
        (GIT + "new file mode 100644\nindex 0000000..89abcde\n", 1, "are missing"),
        (GIT + "old mode 100644\nnew mode 170000\n", 1, "file mode"),
        (GIT + "index 1234567..89abcde 160000\n" + LABELS + HUNK, 1, "submodule"),
        (GIT + "Binary files a/f and b/f differ\n", 2, "binary files differ"),
        (LABELS + HUNK + "Binary files a/g and b/g differ\n", 7, "binary files differ"),
        (GIT + "GIT binary patch\nliteral 5\nAxxxxx\n\n", 3, "damaged"),
        (GIT + "GIT binary patch\nliteral 99999999999\n", 3, "limit"),
        ("*** a/f\n--- b/f\n***************\n*** 1 ****\n", 3, "context diff"),
        ("diff --cc f\n", 1, "combined diff"),
        ("--- f\n+++ f\n" + HUNK, 1, "-p1 leaves nothing"),
        ("--- /dev/null\n+++ b/x/../../f\n@@ -0,0 +1 @@\n+x\n", 1, "outside the tree"),
        ("--- /dev/null\n+++ b/x/.GIT/config\n@@ -0,0 +1 @@\n+x\n", 1, "into .git"),
        ("diff --git a/f b/g\nrename from f\nrename to /etc/g\n", 1, "outside the tree"),
        ('--- "a/\\000"\n+++ "b/\\000"\n' + HUNK, 1, "NUL"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(text, line, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        patch(text, file="patches/p")
    assert (refusal.value.file, refusal.value.line) == ("patches/p", line)


def test_an_added_last_line_keeps_its_text_when_the_patch_lacks_a_last_newline():
    unended = patch(LABELS + "@@ -1 +1 @@\n-one\n+uno")
    assert apply_series([unended], tree(f="one")) == tree(f="uno")


def test_a_patch_over_the_limit_is_refused_unread():
    with pytest.raises(BadInput, match="64 MiB"):
        patch(bytes(limits.PATCH_BYTES + 1))


@pytest.mark.parametrize(
    "head",
    [
        "--- a/f\n+++ b/f\t1970-01-01 00:00:00.000 +0000\n",
        "--- a/f\n+++ b/f\t1969-12-31 19:00:00 -0500\n",
        "--- a/f\n+++ b/f\t1970-01-01 05:30:00\n",
        "--- a/f\n+++ b/f\tWed Dec 31 16:00:00 1969\n",
        "--- a/f\n+++ b/f\t1 Jan 1970 00:00:00 -0000\n",
        "--- a/f\t(revision 7)\n+++ b/f\t(nonexistent)\n",
        "--- a/f\n+++ nul\n",
        GIT + "index 5626abf..0000000\n" + LABELS,
    ],
)
def test_each_programs_mark_for_a_file_that_is_gone(head):
    assert apply_series([patch(head + "@@ -1 +0,0 @@\n-one\n")], tree(f="one")) == {}


@pytest.mark.parametrize("date", ["2026-01-01 01:00:00", "1970-01-01 01:00:00 +0000"])
def test_a_file_of_another_date_is_only_emptied(date):
    emptying = patch(f"--- a/f\n+++ b/f\t{date}\n@@ -1 +0,0 @@\n-one\n")
    assert apply_series([emptying], tree(f="one")) == tree(f="")


def test_a_git_diff_may_name_a_new_file_on_both_sides():
    creation = patch(GIT + LABELS + "@@ -0,0 +1 @@\n+one\n")
    assert apply_series([creation], {}) == tree(f="one")
    with pytest.raises(Refused, match="already"):
        apply_series([creation], tree(f="other"))


def test_what_diff_left_out_is_noted():
    read = patch("Only in rare cases: it fails\n" + LABELS + HUNK + "Only in b/src: new.py\n")
    assert read.omissions == [(8, "Only in b/src: new.py")]


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        (
            "From: Test\nSubject: [PATCH v2 1/3] [Core] Fix a\n long thing\n\n",
            "[Core] Fix a long thing",
        ),
        ("Subject: =?UTF-8?q?Caf=C3=A9?=\n\n", "Café"),
        ("Subject: =?é?q?x?=\n\n", "=?é?q?x?="),
        ("Description: Short\n Longer text.\nForwarded: no\n", "Short"),
        ("Upstream-Status: Pending\n\n# Fix the build\n", "Fix the build"),
        ("", ""),
    ],
)
def test_the_subject(header, subject):
    read = patch(header + LABELS + HUNK)
    assert (read.header, read.subject) == (header, subject)


def test_the_author_where_the_header_has_a_usable_one():
    header = "From: Test <test@example.com>\nDate: Thu, 1 Jan 2026 01:00:00 +0100\n"
    assert author_of(header) == ("Test <test@example.com>", 1_767_225_600)
    assert author_of("From: nobody\nDate: 1 Jan 2026 -99999999999:00:00 +0000\n") == (None, None)


def test_edits_follow_the_direction_in_the_series():
    assert patch(LABELS + HUNK).edits() == {"f": ([b"uno\n"], [b"one\n"])}
    assert patch(LABELS + HUNK, reverse=True).edits() == {"f": ([b"one\n"], [b"uno\n"])}
