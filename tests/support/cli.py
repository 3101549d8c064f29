"""Runs the `fork` command and writes overlays by hand, as a user would."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass

import yaml

from fork.cli.main import run
from tests.support.repo import write_files

# For tests that need a process of its own: signals, kills, terminals.
FORK = [sys.executable, "-m", "fork"]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


def fork(folder, *arguments, expect=0):
    """Run in this process, from `folder`. `expect` is the exit code; None takes any."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        ran = Ran(
            int(run([str(argument) for argument in arguments])), out.getvalue(), err.getvalue()
        )
    assert expect is None or ran.code == expect, f"exit {ran.code}\n{ran.text}"
    return ran


def loaded_by(folder, *arguments):
    """The modules that a command imports, in a process of its own."""
    script = (
        "import sys; from fork.cli.main import run; code = run(sys.argv[1:]); "
        "print('\\n', *sys.modules); sys.exit(code)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=folder)
    return set(output.decode().splitlines()[-1].split())


def write_overlay(folder, url, tag, patches=None, **config):
    """`patches` maps each name, in order, to its bytes and its refs (None: unmapped)."""
    patches = patches or {}
    settings = {"version": 1, "upstream": {"url": str(url), "tag": tag}, **config}
    files = {
        "fork.yaml": yaml.safe_dump(settings, sort_keys=False),
        "series": "".join(f"{name}\n" for name in patches),
        "upstream.map": "".join(f"{name} {refs}\n" for name, (_, refs) in patches.items() if refs),
    }
    write_files(folder, files | {f"patches/{name}": data for name, (data, _) in patches.items()})
    return folder
