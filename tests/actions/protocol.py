"""Reads what a step leaves for GitHub's runner, by the runner's rules."""

import re
from urllib.parse import unquote


def read_outputs(text):
    outputs, lines = {}, iter(text.split("\n"))
    for line in filter(None, lines):
        name, sign, value = re.fullmatch(r"(.+?)(=|<<)(.*)", line).groups()
        outputs[name] = value if sign == "=" else "\n".join(iter(lines.__next__, value))
    return outputs


def read_commands(log):
    """Each line that the runner would obey, as its command, properties and message."""
    commands = []
    for line in re.split(r"[\r\n]", log):
        if found := re.fullmatch(r"\s*::([\w-]+)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (found[2] or "").split(",") if pair)
            commands.append((found[1], {k: unquote(v) for k, v in pairs}, unquote(found[3])))
        elif found := re.search(r"##\[([\w-]+)[^\]]*\](.*)", line):
            commands.append((found[1], {}, found[2]))
    return commands
