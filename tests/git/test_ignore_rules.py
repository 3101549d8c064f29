"""A box without git must ignore the very files that git does, or its results cannot be joined."""

from hypothesis import given, settings
from hypothesis import strategies as st

from fork.git.user.ignore_rules import ignored_without_git
from fork.git.user.repo import ignored
from tests.support.repo import write_files

PATHS = [
    "a.log",
    "b.py",
    "dist",
    "out/a.log",
    "out/b.py",
    "out/deep/b.py",
    "src/out/c",
    "src/dist/d",
]
PATTERNS = (
    "* *.log /a.log out out/ /out out/* out/** **/deep deep/ dist/ b.py out/b.py */ ?.py #b.py"
)
RULES = st.lists(
    st.tuples(st.sampled_from(["", "!"]), st.sampled_from(PATTERNS.split())), max_size=4
)


def test_it_agrees_with_git(tmp_path):
    write_files(tmp_path, dict.fromkeys(PATHS, ""))

    @settings(max_examples=100)
    @given(RULES, RULES)
    def compare(at_top, below):
        for folder, rules in ((".", at_top), ("out", below)):
            (tmp_path / folder / ".gitignore").write_text("\r\n".join(map("".join, rules)))
        assert ignored_without_git(tmp_path, PATHS) == ignored(tmp_path, PATHS)

    compare()
