"""Adds `args` to a server's command, which may be a script for a shell."""

import re
import shlex
from collections.abc import Sequence

_SHELL = re.compile(r"(.*/)?(a|ba|da|k|z)?sh")
_RUNS_SCRIPT = re.compile(r"-[a-z]*c[a-z]*")
_PASSES_ON = re.compile(r"\$\{?[@*]")
_BEFORE_LAST_COMMAND = re.compile(r".*(&&|[;\n]\s*(?=exec\s))", re.DOTALL)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\d?>&\d""", re.DOTALL)
SHELL_HINT = 'end the script with the server\'s own command, or hand it the flags with "$@"'


def with_arguments(command: Sequence[str], args: Sequence[str]) -> list[str] | None:
    """None for a script in which they have no sure place: after it, a shell would ignore them."""
    if not args or (at := _script_index(command)) is None:
        return [*command, *args]
    script = command[at].rstrip()
    if _PASSES_ON.search(script):
        return [*command[: at + 1], *(command[at + 1 :] or ["sh"]), *args]  # "sh" is its $0
    last = _BEFORE_LAST_COMMAND.sub("", _QUOTED.sub("", script), count=1)
    if re.search(r"[|&;#()\n]", last):
        return None
    return [*command[:at], f"{script} {shlex.join(args)}", *command[at + 1 :]]


def _script_index(command: Sequence[str]) -> int | None:
    shell = next((n for n, word in enumerate(command) if _SHELL.fullmatch(word)), len(command))
    for index in range(shell + 1, len(command) - 1):
        if _RUNS_SCRIPT.fullmatch(command[index]):
            return index + 1
        if not command[index].startswith(("-", "+")) and not command[index - 1].endswith("o"):
            break  # a script's file, which takes the rest as its own arguments
    return None
