"""The cached mirror, and local clones read in place."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fork.errors import BadInput, Undetermined
from fork.git.commits import read_changes, read_history
from fork.git.files import EXECUTABLE, File
from fork.git.objects import ObjectReader
from fork.git.repository import MissingObjects
from fork.git.runner import without_credentials
from fork.git.upstream import open_clone, open_upstream
from tests.support.repo import contents


@pytest.fixture
def first(upstream):
    return upstream.commit("Start", {"a.txt": "one\n", "dir/b.txt": "two\n"}, tag="v1")


@pytest.fixture
def mirror(upstream, tmp_path):
    url = upstream.url
    return lambda **options: open_upstream(url, relative_to=tmp_path, **options)


def test_a_mirror_holds_contents_only_once_they_are_read(first, mirror):
    mirror()
    with pytest.raises(MissingObjects):
        mirror(offline=True).read_files(first)
    assert mirror().read_files(first, ["a.txt", "nowhere"]) == {"a.txt": File(b"one\n")}
    assert mirror(offline=True).read_files(first, ["a.txt"]) == {"a.txt": File(b"one\n")}


def test_expected_blobs_ride_along_with_the_next_fetch(first, mirror):
    repository = mirror()
    repository.expect_blobs([repository.list_tree(first)["dir/b.txt"].oid])
    repository.read_files(first, ["a.txt"])
    assert len(mirror(offline=True).read_files(first)) == 2


def test_a_mirror_follows_new_moved_and_deleted_tags(upstream, first, mirror):
    upstream.git("tag", "gone")
    mirror()
    second = upstream.commit("More", {"a.txt": "three\n"})
    upstream.git("tag", "-a", "-m", "Two", "v2")
    upstream.git("tag", "-f", "v1")
    upstream.git("tag", "-d", "gone")
    assert mirror(offline=True).tags == {"v1": first, "gone": first}
    assert mirror().tags == {"v1": second, "v2": second}


def test_a_mirror_of_a_server_without_filters_works(upstream, first, tmp_path):
    def mirror():
        return open_upstream(upstream.path.as_uri(), relative_to=tmp_path)

    mirror()
    second = upstream.commit("More", {"a.txt": "three\n"})
    assert mirror().read_files(second, ["a.txt"]) == {"a.txt": File(b"three\n")}


def test_commits_and_refs_that_upstream_lacks_do_not_cost_the_rest(upstream, first, mirror):
    hidden = upstream.commit("Proposed")
    upstream.git("update-ref", "refs/pull/1/head", hidden)
    upstream.git("reset", "-q", "--hard", first)
    repository = mirror()
    repository.fetch_refs(["1" * 40, "+refs/pull/2/head:refs/pull/2/head", hidden])
    assert repository.find_commits([hidden, "1" * 40]) == {hidden: hidden}


def test_an_unreachable_upstream_is_undetermined_and_leaves_no_mirror(upstream, tmp_path):
    url = (tmp_path / "nowhere").as_uri()
    with pytest.raises(Undetermined, match="could not fetch"):
        open_upstream(url, relative_to=tmp_path)
    with pytest.raises(Undetermined, match="not in the cache"):
        open_upstream(url, relative_to=tmp_path, offline=True)


def test_a_lock_left_by_a_killed_fetch_is_cleared(upstream, first, mirror):
    (mirror().git_dir / "refs/heads").mkdir(exist_ok=True)
    (mirror().git_dir / "refs/heads/main.lock").touch()
    second = upstream.commit("More")
    assert mirror().resolve("main") == second


def test_several_commands_may_share_a_mirror(first, mirror):
    with ThreadPoolExecutor(3) as pool:
        trees = list(pool.map(lambda _: mirror().read_files(first), range(3)))
    assert [len(tree) for tree in trees] == [2, 2, 2]


def test_a_clone_is_read_in_place_whatever_its_settings(upstream, first, tmp_path):
    second = upstream.commit("Café", {"a.txt": "three\r\n", ".gitattributes": "* text -diff\n"})
    upstream.git("replace", "--graft", second)
    for setting in ("log.showSignature=true", "i18n.logOutputEncoding=latin1", "color.ui=always"):
        upstream.git("config", *setting.split("="))
    upstream.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    before = contents(upstream.path / ".git")
    for folder in (upstream.path, upstream.path / ".git", tmp_path / "linked"):
        history = read_history(open_clone(folder), [second])
        assert [(c.subject, c.parents) for c in history] == [("Start", []), ("Café", [first])]
    assert contents(upstream.path / ".git") == before


def test_a_subfolder_of_a_clone_is_not_an_upstream(upstream, first):
    with pytest.raises(BadInput, match="not a git repository"):
        open_clone(upstream.path / "dir")


def test_a_tag_comes_before_a_branch_and_an_option_is_only_a_name(upstream, first):
    upstream.commit("More")
    upstream.git("branch", "v1")
    upstream.git("tag", "key", f"{first}:a.txt")
    repository = open_clone(upstream.path)
    assert [repository.resolve(name) for name in ("v1", "--all", "key")] == [first, None, None]
    assert len(read_history(repository, repository.tags.values())) == 1


def test_odd_file_names_and_modes_are_read_exactly(upstream, first):
    name = 'é "x"\n*/:b\tc'
    upstream.commit("Odd", {name: "odd\n"})
    (upstream.path / name).chmod(0o755)
    head = upstream.commit("Mode")
    repository = open_clone(upstream.path)
    assert repository.read_files(head, [name]) == {name: File(b"odd\n", EXECUTABLE)}
    change = read_changes(repository, read_history(repository, [head]))[head][name]
    with ObjectReader(repository) as objects:
        assert objects.entry(first, name) is None
        assert objects.entry(head, "dir") is None
        assert objects.entry(head, name) == change.new
        assert objects.blob(change.new.oid) == b"odd\n"


def test_passwords_are_not_shown():
    assert without_credentials("at https://me:p@ss@example.com/x") == "at https://example.com/x"
