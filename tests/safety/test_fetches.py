"""On a blobless mirror each fetch is a round trip to the server, so they are counted."""

import pytest

from tests.support.cli import fork, write_overlay
from tests.support.story import source


@pytest.mark.parametrize("size", [2, 12])
def test_a_bump_makes_at_most_four_fetches(upstream, tmp_path, monkeypatch, size):
    """Landed, picked, reverted, renamed and open changes together, on a blobless mirror."""
    names = [f"{kind}{n}" for n in range(size) for kind in ("landed", "picked", "undone", "open")]
    upstream.commit("Start", {f"{name}.py": source(name) for name in names}, tag="v1")
    upstream.git("branch", "aside")
    patches = {}
    for number, name in enumerate(names, 1):
        upstream.git("checkout", "-q", "aside" if name[0] in "po" else "main")
        ref = fix = upstream.commit(f"Fix {name}", {f"{name}.py": source(name, l15="x = check(y)")})
        upstream.git("checkout", "-q", "main")
        if name.startswith("picked"):
            upstream.git("cherry-pick", fix)
        elif name.startswith("undone"):
            upstream.git("revert", "--no-edit", fix)
        elif name.startswith("open"):
            upstream.git("update-ref", f"refs/pull/{number}/head", fix)
            ref = f"pr:{number}"
        patches[f"{name}.patch"] = upstream.patch(fix), ref
    upstream.git("mv", "undone0.py", "moved.py")
    upstream.commit("Edit", {"landed0.py": source("landed0", l15="x = check(y, z)")}, tag="v2")
    overlay = write_overlay(tmp_path / "fetches", upstream.url, "v1", patches)

    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    rows = fork(overlay, "bump", "v2", "--json").json["patches"]
    assert [row["history"] for row in rows] == [
        "ancestor",
        "cherry-picked",
        "reverted",
        "absent",
    ] * size
    assert 2 <= (tmp_path / "trace").read_text().count("built-in: git upload-pack") <= 4
