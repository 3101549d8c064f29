"""Every test runs sealed off from the user's git configuration, cache and CI."""

import functools
import os
import subprocess

import pytest
from hypothesis import settings

from tests.support.repo import Repo
from tests.support.story import Story

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def sealed_session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GIT_", "GITHUB_", "GH_")):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("FORK_DEBUG", "1")
        patch.setenv("FORK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FORK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def upstream(tmp_path):
    return Repo(tmp_path / "upstream")


@pytest.fixture
def story(upstream, tmp_path):
    return Story(upstream, tmp_path / "overlay")


@functools.cache
def engine_answers():
    try:
        return (
            subprocess.run(["docker", "version"], capture_output=True, timeout=30).returncode == 0
        )
    except (OSError, subprocess.TimeoutExpired):
        return False


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and not engine_answers():
        pytest.skip("no Docker engine answers")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """.ci/run installs all that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("FORK_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped where no test may be: {report.longrepr}"
    return report
