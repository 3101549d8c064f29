"""The one place where git is started: with no terminal, a filtered environment, and for work on
objects a scratch repository that hides the user's settings."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

from fork.errors import Undetermined

# The only GIT_* variables that pass, and only with the user's configuration: they say how to
# reach a server or where that configuration is, not what an answer looks like.
_ACCESS_VARIABLES = (
    "GIT_ALLOW_PROTOCOL",
    "GIT_ASKPASS",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_CONFIG_",
    "GIT_HTTP_",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
    "GIT_TERMINAL_PROMPT",
)
_ALWAYS_PASSED = ("GIT_EXEC_PATH", "GIT_TRACE")
_FIXED = {
    "LC_ALL": "C",
    "LANGUAGE": "C",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_FLUSH": "0",  # or a log reaches us one write a commit
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}
_SEALED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # No protocol at all, so a partial clone cannot fetch blob by blob behind our back.
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
}
_SETTINGS = (
    "color.ui=false",
    f"core.attributesFile={os.devnull}",
    "core.autocrlf=false",
    f"core.excludesFile={os.devnull}",
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
)


class Result(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


class GitFailed(Undetermined):
    """git ended with a status that the caller did not expect."""


# Runs a command line in a folder, with this input and exactly this environment.
StartGit = Callable[[list[str], Path | None, bytes, dict[str, str]], Result]


def no_git() -> Undetermined:
    return Undetermined("git is not installed", hint="install git 2.39 or later")


def _launch(command: list[str], cwd: Path | None, stdin: bytes, env: dict[str, str]) -> Result:
    try:
        done = subprocess.run(
            command, cwd=cwd, input=stdin, env=env, capture_output=True, check=False
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise no_git() from None
    return Result(done.returncode, done.stdout, done.stderr)


def run_git(
    *arguments: str,
    cwd: Path | None = None,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    ok: Collection[int] | None = (0,),
    user_config: bool = False,
    launch: StartGit = _launch,
) -> Result:
    """Run git; a status outside `ok` raises, unless `ok` is None.

    `user_config` is for reaching a server, which needs credentials and proxies, and for asking
    who the user is. Without it git sees no configuration but the repository's own.
    """
    _log(arguments, cwd)
    result = launch(_command(arguments), cwd, stdin, _environment(user_config) | dict(env or {}))
    if ok is not None and result.status not in ok:
        raise GitFailed(
            f"git {_subcommand(arguments)} failed",
            details=complaint(result),
            hint="put right what git reports, then run the command again",
        )
    return result


def complaint(result: Result) -> list[str]:
    """The last lines of git's standard error, without credentials."""
    lines = without_credentials(result.stderr.decode(errors="replace")).splitlines()
    return [line for line in lines if line.strip()][-5:]


def without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]+@", r"\1", text)


def _log(arguments: tuple[str, ...], cwd: Path | None) -> None:
    """For --verbose. Headers and credential helpers reach git as variables, which are not shown."""
    logger = logging.getLogger("fork")
    if logger.isEnabledFor(logging.DEBUG):
        is_elsewhere = cwd and f"--git-dir={cwd}" not in arguments
        words = ["git", *(["-C", str(cwd)] if is_elsewhere else []), *arguments]
        # A token may stand in a URL's user name or its query, under any scheme.
        shown = (re.sub(r"(\w://)(?:[^/]*@)?([^?]*).*", r"\1\2", word) for word in words)
        logger.debug("%s", shlex.join(shown))


def _command(arguments: tuple[str, ...]) -> list[str]:
    return ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]


def _environment(user_config: bool) -> dict[str, str]:
    passed = _ALWAYS_PASSED + (_ACCESS_VARIABLES if user_config else ())
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(passed)
    }
    return inherited | _FIXED | ({} if user_config else _SEALED)


def _subcommand(arguments: tuple[str, ...]) -> str:
    return next((word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word)), "")


class Sandbox:
    """A temporary bare repository that reads the objects of others.

    git run here sees no refs, configuration, attributes or grafts of the user's, and whatever it
    writes is thrown away. So a clone is only ever read, and its settings change no result.
    """

    def __init__(self, object_format: str = "sha1", borrowed: Iterable[Path] = ()) -> None:
        self.git_dir = Path(tempfile.mkdtemp(prefix="forkgate-"))
        weakref.finalize(self, shutil.rmtree, self.git_dir, ignore_errors=True)
        # Written by hand, because `git init` would cost every command a process.
        (self.git_dir / "refs").mkdir()
        (self.git_dir / "objects" / "info").mkdir(parents=True)
        (self.git_dir / "HEAD").write_text("ref: refs/heads/none\n")
        (self.git_dir / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\n"
            f"[extensions]\nobjectformat = {object_format}\n"
        )
        for objects in borrowed:
            self.borrow(objects)

    def borrow(self, objects: Path) -> None:
        with (self.git_dir / "objects" / "info" / "alternates").open("ab") as alternates:
            alternates.write(os.fsencode(objects) + b"\n")

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Result:
        inside = f"--git-dir={self.git_dir}"
        return run_git(inside, *arguments, cwd=self.git_dir, stdin=stdin, env=env, ok=ok)

    def start(
        self, *arguments: str, stdin: IO[bytes] | int = subprocess.PIPE
    ) -> subprocess.Popen[bytes]:
        """Start a git whose answers are read as it gives them."""
        arguments = (f"--git-dir={self.git_dir}", *arguments)
        _log(arguments, self.git_dir)
        return subprocess.Popen(
            _command(arguments),
            cwd=self.git_dir,
            env=_environment(user_config=False),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
