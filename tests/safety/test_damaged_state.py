"""A damaged file of ours is named, with a way out that works."""

import shutil

import pytest

from tests.support.repo import contents, write_files


@pytest.mark.parametrize(
    "journal",
    [b"", b"\0" * 64, b'[["series", tr', b"\xff\xfe\xfa", b"null", b"[[1]]", b'[["", true, null]]'],
)
def test_a_damaged_journal(story, journal):
    before = contents(story.folder)
    write_files(story.folder, {".fork/staging/journal": journal, ".fork/staging/0": "new\n"})
    for command in ("status", "refresh"):
        said = story.fork(command, expect=2).err
        assert ".fork/staging/journal: is damaged" in said
        assert f"delete {story.folder / '.fork/staging'}" in said
    assert contents(story.folder) == before
    shutil.rmtree(story.folder / ".fork/staging")
    story.fork("status")


@pytest.mark.parametrize("journal", [b"", b'[["a"', b"[1]", b"\xff"])
def test_a_damaged_journal_of_apply(story, tmp_path, journal):
    story.write()
    write_files(tmp_path / "site", {".fork-staging/journal": journal})
    assert "journal: is damaged" in story.fork("apply", tmp_path / "site", expect=2).err
