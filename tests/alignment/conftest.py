import pytest

from tests.alignment.tree_fork import TreeFork


@pytest.fixture
def tree_fork(upstream, tmp_path):
    return TreeFork(upstream, tmp_path / "clone")
