"""Each limit is refused by name, in a process that is capped in memory and time."""

import os
import resource
import subprocess

import pytest

from fork.limits import MIB
from tests.support.cli import FORK
from tests.support.repo import write_files

ALIASES = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (300 * MIB, 300 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def refusal(folder):
    done = subprocess.run(
        [*FORK, "status"], cwd=folder, preexec_fn=cap, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("path", "size", "said"),
    [
        ("patches/0001.patch", 64 * MIB + 1, "patches/0001.patch: is over the limit of 64 MiB"),
        ("patches/0001.patch", 8192 * MIB, "is over the limit of 64 MiB"),
        ("fork.yaml", MIB + 1, "fork.yaml: is over the limit of 1 MiB"),
    ],
)
def test_a_large_file(story, path, size, said):
    os.truncate(story.folder / path, size)
    assert said in refusal(story.folder)


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (
            "series",
            "".join(f"{n}\n" for n in range(10_001)),
            "series:10001: is over the limit of 10,000",
        ),
        ("fork.yaml", "a: " + "[" * 50 + "]" * 50, "50 levels"),
        ("fork.yaml", "a: " + "{a: " * 200_000, "50 levels"),
        ("fork.yaml", ALIASES, "1 MiB once its aliases are expanded"),
    ],
    ids=["patches", "levels", "many levels", "aliases"],
)
def test_too_much(story, path, text, said):
    write_files(story.folder, {path: text})
    assert said in refusal(story.folder)


def test_an_endless_file(story):
    (story.folder / "patches/0001.patch").unlink()
    (story.folder / "patches/0001.patch").symlink_to("/dev/zero")
    assert "is not a regular file" in refusal(story.folder)
