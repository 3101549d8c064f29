"""Patches as they were compressed, saved or mailed."""

import base64
import bz2
import gzip
import lzma
import quopri

import pytest

from fork.errors import BadInput
from fork.patching.apply.in_memory import apply_series
from fork.patching.apply.round_trip import round_trip
from fork.patching.write import regenerate, renumber
from tests.patching.trees import patch, tree

LONG = "x=10" * 30
DIFF = f"--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-one\n+{LONG}\n two\n".encode()
BEFORE, AFTER = tree(f="one two"), tree(f=f"{LONG} two")


def mail(fields, body):
    return b"From 1234567 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Why\n%s\n\n%s" % (fields, body)


def quoted(body):
    return mail(b"Content-Transfer-Encoding: quoted-printable", quopri.encodestring(body))


ATTACHED = mail(
    b'Content-Type: multipart/mixed;\n boundary="----x"',
    b"------x\n\nSee the file.\n------x\nContent-Type: text/html\n\n<pre>\n" + DIFF + b"</pre>\n"
    b"------x\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n"
    + base64.encodebytes(DIFF)
    + b"------x--\n",
)


@pytest.mark.parametrize(
    ("data", "encodings"),
    [
        (gzip.compress(DIFF, mtime=0), ["gzip"]),
        (bz2.compress(DIFF), ["bzip2"]),
        (lzma.compress(quoted(DIFF)), ["xz", "quoted-printable"]),
        (DIFF.decode().replace("\n", "\r\n").encode("utf-16"), ["UTF-16"]),
        (DIFF.decode().encode("utf-16-be"), ["UTF-16BE"]),
        (quoted(DIFF).replace(b"\n", b"\r\n"), ["quoted-printable"]),
        (mail(b"X: y", b"A cover letter\n\n") + quoted(DIFF), ["quoted-printable"]),
        (mail(b"content-transfer-encoding: BASE64", base64.encodebytes(DIFF)), ["base64"]),
        (ATTACHED, ["base64"]),
        (mail(b"Content-Transfer-Encoding: quoted-printable", b"a = b\n" + DIFF), []),
        (mail(b"Content-Transfer-Encoding: 8bit", DIFF), []),
        (b"BZh is how bzip2 starts\n" + DIFF, []),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_it_reads_like_a_plain_patch_and_can_be_rewritten(data, encodings):
    read = patch(data)
    assert (read.encodings, read.data) == (encodings, data)
    assert apply_series([read], BEFORE) == AFTER
    moved = patch(renumber(read, [[1]]))
    assert (moved.subject, moved.diffs[0].hunks[0].old_start) == (read.subject, 1)
    assert moved.encodings == [name for name in encodings if name in ("gzip", "bzip2", "xz")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(DIFF, mtime=0)[:-9], "gzip data is damaged"),
        (lzma.compress(DIFF)[:-30] + bytes(30), "xz data is damaged"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (DIFF.decode().replace("x=10", "├⌐").encode("utf-16"), "UTF-16.*garbled"),
        (quoted(DIFF) + b"a = b\n", "quoted-printable"),
        (mail(b"Content-Transfer-Encoding: quoted-printable", DIFF), "quoted-printable"),
        (mail(b"Content-Transfer-Encoding: base64", b"not*base64\n"), "base64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_trusted_is_refused_by_name(data, cause):
    with pytest.raises(BadInput, match=cause):
        patch(data)


def test_a_compressed_patch_keeps_its_bytes_until_it_changes():
    read = patch(gzip.compress(DIFF, mtime=7))
    assert renumber(read, [[0]]) == read.data
    assert b" three\n" in gzip.decompress(regenerate(read, tree(f="one three"), tree(f="1 three")))


def test_the_round_trip_says_what_gnu_patch_makes_of_it():
    creation = patch(quoted(b"--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+a = 1\n"), "mail")
    problems = round_trip([patch(gzip.compress(DIFF)), creation], BEFORE)
    assert [problem.kind for problem in problems] == ["not-portable", "gnu-differs"]
    assert "gzip" in problems[0].message and "quoted-printable" in problems[1].message
