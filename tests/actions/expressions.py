"""As much of GitHub's `${{ }}` language as our workflows use. Anything else is an error."""

import json
import re

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|&&|\|\||[=!]=|[!(),]|[A-Za-z_][\w.-]*)")
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_FUNCTIONS = {"always": lambda: True, "fromJSON": json.loads, "format": str.format}


def evaluate(source, contexts):
    """Python's `and` and `or` return an operand, as GitHub's do."""
    tokens = _TOKEN.findall(source)
    assert not _TOKEN.sub("", source).strip(), f"cannot read {source}"
    python = " ".join(map(_translate, tokens))
    return eval(python, {"look_up": lambda path: _look_up(contexts, path), **_FUNCTIONS})


def expand(value, contexts):
    return _EXPRESSION.sub(lambda found: _text(evaluate(found[1], contexts)), _text(value))


def whole(value, contexts):
    """An expression that is all of a value keeps its type. In `if`, the braces are optional."""
    found = _EXPRESSION.fullmatch(value)
    return evaluate(found[1] if found else value, contexts)


def holds(condition, contexts, *, succeeding):
    if condition is None:
        return succeeding
    return (succeeding or "always()" in condition) and bool(whole(condition, contexts))


def _translate(token):
    if token.startswith("'"):
        return repr(token[1:-1].replace("''", "'"))
    if token in _OPERATORS or token in _FUNCTIONS or not token[0].isalpha():
        return _OPERATORS.get(token, token)
    return f"look_up({token!r})"


def _look_up(contexts, path):
    """What is missing is null, which compares and prints as the empty string."""
    first, *rest = path.split(".")
    value = contexts[first]
    for name in rest:
        value = value.get(name, "") if value else ""
    return value


def _text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)
