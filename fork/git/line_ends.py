"""The files of the user's checkout that have CRLF only because of this machine's git settings."""

import os
import posixpath
import shutil
from pathlib import Path

from fork.git.runner import run_git
from fork.git.user.repo import top_folder


def converted_files(folder: Path) -> list[str]:
    """Relative to `folder`, and from all of its repository. git would commit each with LF."""
    if top_folder(folder.absolute()) is None or not shutil.which("git"):
        return []

    def ask(*arguments: str) -> str:
        return os.fsdecode(run_git(*arguments, cwd=folder, ok=None, user_config=True).stdout)

    values = ask("config", "--type=bool-or-str", "--get-all", "core.autocrlf").split()
    converts_all = values[-2:-1] == ["true"]  # the last is our own runner's `false`
    if not converts_all and ask("config", "core.eol").strip() != "crlf":
        return []
    # With `-text` or `eol=`, a file is the same in every checkout.
    rules = ["attr/text", "attr/text=auto", *["attr/"] * converts_all]
    converted = [["i/lf", "w/crlf", rule] for rule in rules]
    listing = ask("ls-files", "-z", "--eol", "--", ask("rev-parse", "--show-cdup").strip() or ".")
    rows = (row.partition("\t") for row in listing.split("\0"))
    return [posixpath.normpath(path) for ends, _, path in rows if ends.split() in converted]
