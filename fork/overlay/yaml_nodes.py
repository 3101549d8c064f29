"""YAML text as nodes that know their lines, within the limits."""

import re

import yaml

from fork.errors import BadInput
from fork.limits import CONFIG_BYTES, CONFIG_DEPTH

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = f"is over the limit of {CONFIG_DEPTH} levels of nesting"


def compose(lines: list[str], label: str) -> yaml.Node:
    text = "\n".join(lines) + "\n"
    if bad := re.search("[\ud800-\udfff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise BadInput("is not UTF-8", hint="save it as UTF-8", file=label, line=line)
    try:
        _check_size(text, label)
        root: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if "nesting depth" in str(error):  # libyaml looks ahead, and may meet its own limit first
            raise _too_large(_TOO_DEEP, label, mark.line + 1 if mark else 1) from None
        raise BadInput(
            f"is not valid YAML: {getattr(error, 'problem', None) or str(error).splitlines()[0]}",
            hint="check the indentation there, and quote text that holds ': ', '{' or '#'",
            file=label,
            line=min(mark.line + 1, len(lines)) if mark else None,
        ) from None
    if root is None:
        raise BadInput("is empty", hint="see `fork init` for a start", file=label, line=1)
    return root


def _check_size(text: str, label: str) -> None:
    """Measure the document, aliases expanded, before anything recurses into it."""
    anchors: dict[str | None, tuple[int, int]] = {}  # how many values, how many levels
    unclosed: list[tuple[str | None, int, int]] = []  # anchor, values before it, levels inside
    values = 0
    for event in yaml.parse(text, Loader=_Loader):
        levels = 0
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values, 0))
            anchors[event.anchor] = (1, CONFIG_DEPTH + 1)  # an alias to it from inside never ends
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, inside = unclosed.pop()
            levels = inside + 1
            anchors[anchor] = (values - before, levels)
        elif isinstance(event, yaml.AliasEvent):
            repeated, levels = anchors.get(event.anchor, (1, 0))
            values += repeated
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (len(event.value) + 1, 0)
            values += len(event.value) + 1
        if unclosed and levels > unclosed[-1][2]:
            unclosed[-1] = (*unclosed[-1][:2], levels)
        if len(unclosed) + levels > CONFIG_DEPTH:
            problem = _TOO_DEEP
        elif values > 2 * CONFIG_BYTES:
            problem = "is over the limit of 1 MiB once its aliases are expanded"
        else:
            continue
        raise _too_large(problem, label, event.start_mark.line + 1 if event.start_mark else 1)


def _too_large(problem: str, label: str, line: int) -> BadInput:
    hint = "move large request bodies to files, with body_file"
    return BadInput(problem, hint=hint, file=label, line=line)
