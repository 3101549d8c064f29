import shutil

import pytest

from tests.actions.hub import Hub


@pytest.fixture
def hub(tmp_path):
    if not shutil.which("jq"):
        pytest.skip("the workflows need jq")
    return Hub(tmp_path / "hub")
