"""Runs an installed Python script many times, paying for its imports once: `fork_server.py SCRIPT`.

Each line of input is a JSON request. A forked child runs the script as `__main__`, and its exit
code is the line of output. The server then imports what the child did, so the next starts warm.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import runpy
import signal
import sys
import threading
from pathlib import Path
from typing import Any


def become_script(script: str, request: dict[str, Any]) -> None:
    folder = Path(request["output"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), number)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    signal.alarm(request["timeout"])
    atexit.register(lambda: (folder / "modules").write_text("\n".join(sys.modules)))
    sys.argv = [script, *request["arguments"]]
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        leave(ending.code)
    leave(0)


def leave(code: int) -> None:
    """As Python exits, but without freeing each object, which would copy every shared page."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def warm_up(listing: Path, tried: set[str]) -> None:
    names = listing.read_text().split() if listing.exists() else []
    for name in names:
        if name not in tried and name not in sys.modules:
            tried.add(name)
            with contextlib.suppress(ImportError):  # some are made at run time, and have no file
                importlib.import_module(name)
    gc.freeze()  # or each child's collector would touch, and so copy, every page


def main() -> None:
    script = sys.argv[1]
    sys.path[0] = str(Path(script).parent)
    tried: set[str] = set()
    while line := sys.stdin.readline():
        request = json.loads(line)
        if not (child := os.fork()):
            become_script(script, request)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        warm_up(Path(request["output"]) / "modules", tried)
        print(code, flush=True)


if __name__ == "__main__":
    main()
