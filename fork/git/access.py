"""The part of the user's git configuration that says how to reach a server.

A fetch into the cache gets this part and no other. A refspec, a second URL or a hidden ref of the
user's would change what the mirror holds, and so what history says.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fork.git.runner import run_git

Setting = tuple[str, str]

_ACCESS_KEY = re.compile(
    r"""(credential|http|ssh)\..+ | url\..+\.insteadof | protocol\.(.+\.)?allow
      | core\.(askpass|gitproxy|sshcommand) | remote\.origin\.proxy(authmethod)?
      | safe\.directory""",
    re.VERBOSE,
)
_HELPER_KEY = re.compile(r"credential\.(.+\.)?helper")
_CONFIG_FILE_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


def access_settings(git_dir: Path, url: str) -> list[Setting]:
    """In git's own order. `git_dir` and `url` are what the user's `includeIf` may ask about."""
    query = ("-c", f"remote.origin.url={url}", "config", "--list", "--show-scope", "-z")
    listing = run_git(f"--git-dir={git_dir}", *query, user_config=True).stdout
    fields = os.fsdecode(listing).split("\0")[:-1]
    settings = []
    for scope, row in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = row.partition("\n")
        if scope != "local" and _ACCESS_KEY.fullmatch(key):
            if value and _HELPER_KEY.fullmatch(key):
                value = _with_users_files(value)
            settings.append((key, value if has_value else "true"))
    return settings


@contextmanager
def only(settings: Sequence[Setting]) -> Iterator[dict[str, str]]:
    """Variables under which git sees these settings in place of the user's.

    They may hold secrets, so they go on no command line and into no file. Only `safe.directory`
    needs a file: git hides the variables from the process that serves a file:// URL.
    """
    variables = {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_CONFIG_PARAMETERS": ""}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    with tempfile.NamedTemporaryFile(prefix="forkgate-") as file:
        for key, value in settings:
            if key == "safe.directory":
                escaped = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n")
                file.write(os.fsencode(f'[safe]\ndirectory = "{escaped}"\n'))
        file.flush()
        yield variables | {"GIT_CONFIG_GLOBAL": file.name, "GIT_CONFIG_NOSYSTEM": "1"}


def _with_users_files(helper: str) -> str:
    """A credential helper may look up any key of its own, so it gets the user's files back."""
    if helper.startswith("!"):
        command = helper[1:]
    else:
        command = helper if helper.startswith("/") else f"git credential-{helper}"
    steps = [
        f"export {name}={shlex.quote(os.environ[name])}" if name in os.environ else f"unset {name}"
        for name in _CONFIG_FILE_VARIABLES
    ]
    return "!" + "; ".join([*steps, command])
