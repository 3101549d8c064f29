"""`--all`: every overlay is reported, whatever is wrong with the others."""

import hashlib
import re
import shutil

import pytest

from fork.git.mirror import Remote, cache_dir
from fork.git.upstream import open_upstream
from fork.history.model import Finding, History
from fork.ledger.events import Event, PatchEntry
from fork.ledger.ledger import Ledger
from fork.operations.bump import regressed_detail
from fork.overlay.overlay import editing
from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, write_files


def record(folder, *events):
    with editing(folder) as overlay:
        ledger = Ledger(overlay)
        for event in events:
            ledger.append(event)
        overlay.publish()


@pytest.fixture
def team(upstream, tmp_path):
    upstream.commit("Start", {"a.txt": "a\n"}, tag="v1")
    top = Repo(tmp_path / "team").path
    for path, end in {"a": "", "a/inner": "/", "lost": "/.git", "tests/old": ""}.items():
        write_overlay(top / path, upstream.url + end, "v1")
    for path in ("gone", "gone too"):
        write_overlay(top / path, (tmp_path / "nowhere").as_uri(), "v1")
    write_overlay(top / "later", upstream.url, "v1", version=99)
    write_files(top, {"lines/typo/fork.yaml": "version: 1\nupstream: [\n"})
    record(top / "lost", Event("bumped", "v1"), Event("bumped", "v1"))
    min((top / "lost/ledger").glob("*.json")).unlink()
    return top


def test_damage_neither_hides_the_others_nor_passes(team):
    exits = {"a": 0, "a/inner": 0, "gone": 3, "gone too": 3, "later": 2, "lines/typo": 2}
    for command, lost, worst in (("status", 2, 3), ("check", 1, 1), ("audit", 2, 3)):
        ran = fork(team, command, "--all", "--json", expect=worst)
        entries = {entry.pop("path"): entry for entry in ran.json["overlays"]}
        assert {path: entry.pop("exit") for path, entry in entries.items()} == exits | {
            "lost": lost
        }
        assert {"schema": 1, **entries["a"]} == fork(team / "a", command, "--json").json
        assert "7 overlays: 5 need attention" in ran.err
        assert re.search(r"\ngone too +unknown .*\na +ok ", ran.err)
        assert re.search(r"\nlost +damaged ", ran.err)
        assert "left out as test fixtures\n  tests/old" in ran.err
        # Once for the three spellings, and once for the two that cannot be reached.
        assert len(re.findall(r"\.\.\. (mirroring|fetching branches)", ran.err)) == 2
    assert len(list(cache_dir().glob("mirrors/*.git"))) == 1
    fork(team / "a", "check", "--all")
    assert "there is no fork.yaml in" in fork(team / ".git", "check", "--all", expect=2).err


def test_annotations_name_files_from_the_top_of_the_repository(team, monkeypatch):
    write_overlay(team, "/unused", "v1")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    ran = fork(team / "lines", "status", "--all", "--format", "markdown", expect=2)
    assert "::error file=lines/typo/fork.yaml,line=" in ran.err
    assert "| typo | **damaged** | " in ran.out


def test_the_page_puts_bad_news_first_and_every_link_leads_somewhere(team):
    undone = regressed_detail({"x.patch": Finding(History.REVERTED, ("by <i>abc",))})
    retired = Event("retired", "v1", patch="x.patch", patches=[PatchEntry("x.patch")])
    record(team / "gone too", retired, Event("bumped", "v1", detail=undone))
    record(team / "gone", retired, Event("gated", "v1", detail={"passed": False}))
    page = fork(team, "ledger", "--all", "--format", "html", expect=2).out
    assert re.findall(
        r'<tr><td><a href="#[^"]*">([^<]*)</a></td><td class="bad"><b>(.*?)<', page
    ) == [
        ("gone too", "regressed"),
        ("gone", "failed gate"),
        *((path, "damaged") for path in ("later", "lines/typo", "lost")),
    ]
    assert "fork -C &#39;gone too&#39; restore x.patch" in page
    assert "<i>" not in page and page.count('class="timeline"') == 2
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#([^"]*)"', page)) <= set(ids)
    fork(team, "ledger", "--all", "--format", "openvex", expect=2)


def test_spellings_of_a_url_share_a_mirror_and_an_earlier_one_is_kept():
    url = "https://example.com/a/b"
    spellings = [url, f"{url}/", f"{url}.git", f"{url}.git/", "https://me:pw@Example.com/a/b"]
    assert len({Remote(each).git_dir for each in [*spellings, f"{url}c"]}) == 2
    key = hashlib.sha256(f"{url}.git".encode()).hexdigest()[:16]
    (earlier := cache_dir() / "mirrors" / f"b-{key}.git").mkdir(parents=True)
    assert {Remote(each).git_dir for each in spellings} == {earlier}


def test_a_mirror_is_fetched_from_the_url_as_it_is_spelt_now(tmp_path):
    first = Repo(tmp_path / "up.git")
    first.commit("Start", tag="v1")
    assert list(open_upstream(first.url, relative_to=tmp_path).tags) == ["v1"]
    second = Repo(tmp_path / "up")
    second.commit("Another", tag="v2")
    assert Remote(first.url).git_dir != Remote(second.url).git_dir
    shutil.rmtree(first.path)
    assert list(open_upstream(second.url, relative_to=tmp_path).tags) == ["v2"]
