"""Every test runs sealed off from the user's git configuration, cache and CI."""

import contextlib
import functools
import gc
import os
import subprocess
import sys
import tempfile

import pytest
from hypothesis import settings

from tests.support import preloaded
from tests.support.repo import Repo
from tests.support.story import Story

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # as `fork` does for itself


def pytest_collection_modifyitems(items):
    """Docker's tests go first, so that one worker takes most of them and builds each layer once.
    The two longest lead, or they might be left to run alone at the end."""

    def place(item):
        is_long = item.path.name in ("test_demo.py", "test_inside.py")
        return (0 if is_long else 1) if item.get_closest_marker("docker") else 2

    items.sort(key=place)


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


@pytest.fixture(scope="session")
def socket_of(sealed_session):
    @functools.cache
    def start(program):
        address = f"{stack.enter_context(tempfile.TemporaryDirectory())}/socket"  # must be short
        serve = [sys.executable, "-P", preloaded.__file__, "serve", program, address]
        server = stack.enter_context(subprocess.Popen(serve, stdout=subprocess.PIPE))
        stack.callback(server.terminate)
        assert server.stdout.readline()
        return address

    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture
def preload(socket_of, monkeypatch):
    """Given "fork" or "pytest", gives a command line that starts it quickly."""

    def use(program):
        monkeypatch.setenv(f"PRELOADED_{program}", socket_of(program))
        return preloaded.command(program)

    return use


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
