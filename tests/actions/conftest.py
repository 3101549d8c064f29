import pytest

from tests.actions.hub import Hub
from tests.actions.protocol import read_outputs


@pytest.fixture
def hub(tmp_path, preload):
    return Hub(tmp_path / "hub", preload("fork"))


class Step:
    """The files that a runner gives a step."""

    def __init__(self, folder):
        self.folder = folder

    @property
    def summary(self):
        return (self.folder / "summary").read_text()

    @property
    def outputs(self):
        return read_outputs((self.folder / "output").read_text())


@pytest.fixture
def step(tmp_path_factory, monkeypatch):
    """Commands believe that they run in GitHub Actions."""
    folder = tmp_path_factory.mktemp("step")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_OUTPUT", str(folder / "output"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(folder / "summary"))
    monkeypatch.setenv("RUNNER_TEMP", str(folder))
    return Step(folder)
