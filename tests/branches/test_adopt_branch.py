"""`fork adopt --branch`: any history becomes a series that gives the same tree."""

from tests.support.repo import contents
from tests.support.story import source

MESSAGE = """\
[net] Größe: naïve 修正

Above the line.
---
diff --git a/a.py b/a.py
--- a/a.py
+++ b/a.py
@@ -1 +1 @@
-old
+new
> --- quoted/already
Only in b: c.py

Signed-off-by: Zoë <zoe@example.com>"""
AUTHOR = "Doe, Zoë [bot] <1+zoe[bot]@example.com>"


def test_awkward_commits_come_back_with_their_author_date_and_message(team):
    clone = team.clone
    (clone.path / "a.py").chmod(0o755)
    (clone.path / "link").symlink_to("a.py")
    clone.git("mv", "b.py", "größe b.py")
    clone.commit("x", {"logo.png": b"\0\x89PNG", "empty": "", "dos.txt": "one\r\ntwo"})
    date = "--date=2025-03-04T05:06:07+05:30"
    clone.git("commit", "-q", "--amend", "-m", MESSAGE, f"--author={AUTHOR}", date)
    empty = clone.commit("Run CI again")
    clone.commit("A folder for a file", {"c.py": None, "c.py/inside": "text\n"})

    assert team.adopt("v1", "--json").json["left_out"] == [empty]
    team.branch("copy")
    assert team.tree("copy") == team.tree("acme")
    shown = clone.git("log", "-1", "--format=%an <%ae>%n%aI%n%B", "copy^")
    assert shown.startswith(f"{AUTHOR}\n2025-03-04T05:06:07+05:30\n{MESSAGE}\n\nFork-Patch: 0001-")
    before = contents(team.overlay)
    team.export("copy")
    assert contents(team.overlay) == before


def test_merges_are_seen_through(team):
    upstream, clone = team.upstream, team.clone
    clone.commit("Contested", {"a.py": source("a", l5="ours")})
    clone.commit("Below it", {"a.py": source("a", l5="ours", l20="more")})
    taken = clone.commit("Taken since", {"b.py": source("b", l5="fixed")})
    clone.commit("In a moved file", {"c.py": source("c", l9="ours")})
    upstream.commit("Fix b", {"b.py": source("b", l5="fixed"), "a.py": source("a", l5="theirs")})
    upstream.commit("Move c", {"c.py": None, "d.py": source("c")}, tag="v2")
    team.merge("v2", {"a.py": source("a", l5="both", l20="more"), "by-hand": "edit\n"})
    clone.git("switch", "-qc", "topic")
    clone.commit("On a topic", {"topic": "text\n"})
    clone.git("switch", "-q", "acme")
    clone.commit("Beside it", {"by-hand": "edited again\n"})
    team.merge("topic")
    fix = upstream.commit("Later fix", {"b.py": source("b", l5="fixed", l25="later")})
    team.fetch_upstream()
    clone.git("cherry-pick", "-x", fix)
    upstream.commit("Release", {"news": "3\n"}, tag="v3")

    for wrong in ("v1", "v3"):
        assert "use `--tag v2`" in team.adopt(wrong, expect=1).text
        assert contents(team.overlay) == {}
    adopted = team.adopt("v2", "--json").json
    assert team.series() == [
        *("contested", "below-it", "in-a-moved-file", "merge-v2"),
        *("beside-it", "on-a-topic", "later-fix"),
    ]
    assert adopted["left_out"] == [taken]
    assert [row["refs"] for row in adopted["patches"]] == [[]] * 6 + [[fix]]
    assert "-theirs\n+both\n" in team.patch(1)
    assert "+++ b/d.py" in team.patch(3)
    assert team.patch(4).count("diff --git") == 1
    team.branch("copy")
    assert team.tree("copy") == team.tree("acme")


def test_a_line_changed_twice_and_upstream_merged_between_tags(team):
    team.clone.commit("First try", {"a.py": source("a", l5="first")})
    team.clone.commit("Second try", {"a.py": source("a", l5="second")})
    team.upstream.commit("Release", {"a.py": source("a", l5="theirs")}, tag="v2")
    team.merge("v2", {"a.py": source("a", l5="settled")})
    untagged = team.upstream.commit("Untagged", {"b.py": source("b", l1="new")})
    team.merge("upstream-main")

    assert f"--tag {untagged}" in team.adopt("v2").text
    assert team.series() == ["first-try", "second-try", "untagged"]
    assert "-first\n+settled\n" in team.patch(2)
    assert untagged in (team.overlay / "upstream.map").read_text()


def test_what_no_series_can_hold_is_refused(team):
    clone = team.clone
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    clone.git("commit", "-qm", "Add a submodule")
    assert "the submodule vendor" in team.adopt("v1", expect=1).text
    clone.commit("Take it out again", {"a.py": "new\n"})
    (clone.path / ".git/shallow").write_text(clone.git("rev-parse", "HEAD") + "\n")
    assert "--unshallow" in team.adopt("v1", expect=3).text
    assert contents(team.overlay) == {}
    (clone.path / ".git/shallow").unlink()
    team.adopt("v1")
    assert team.series() == ["take-it-out-again"]


def test_an_octopus_and_an_unrelated_history_from_a_treeless_clone(team, tmp_path):
    clone = team.clone
    clone.git("switch", "-q", "--orphan", "tool")
    clone.commit("A tool", {"tool": "text\n"})
    for name in "abc":
        clone.git("switch", "-qC", "acme" if name == "c" else name, "v1")
        clone.commit(f"Change {name}", {f"{name}.py": source(name, l5="ours")})
    clone.git("merge", "-q", "--no-edit", "a", "b")
    clone.git("merge", "-q", "--no-edit", "--allow-unrelated-histories", "tool")
    treeless = tmp_path / "treeless"
    clone.git("clone", "-qn", "--filter=tree:0", clone.url, str(treeless))
    where = ("--branch", "acme", "--upstream", team.upstream.url, "--tag", "v1")
    team.fork("adopt", treeless, *where)
    assert team.series() == ["change-c", "change-a", "change-b", "a-tool"]
    team.branch("copy")
    assert team.tree("copy") == team.tree("acme")
