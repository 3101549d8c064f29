"""Compares a reply's text and JSON with what a probe expects, and words the difference."""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from fork.errors import BadInput
from fork.gate.config.secrets import expand_within
from fork.gate.probes.protocol import Wrong
from fork.overlay.config.probes import ChatExpect, HttpExpect

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathNode, JSONPathQuery


Expect = TypeVar("Expect", HttpExpect, ChatExpect)

_NOTHING = object()  # the value of a key that one side lacks
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
# A wildcard, a slice, a filter, a list of selectors or a descendant segment.
_SELECTS_SEVERAL = re.compile(r"[*:?,]|\.\.")


def with_secrets(expect: Expect) -> Expect:
    """Fills in `${NAME}`, except in regular expressions, where a value would not mean itself."""
    fields = {
        key: value if key.endswith("_matches") else expand_within(value)
        for key, value in msgspec.to_builtins(expect).items()
    }
    try:
        return msgspec.convert(fields, type(expect))
    except msgspec.ValidationError as error:
        hint = "check the environment variables that `expect` names"
        raise BadInput(f"with its variables filled in, {error}", hint=hint) from None


def require_text(
    what: str, text: str, equals: str | None, contains: str | list[str], matches: str | None
) -> None:
    if equals is not None and text != equals:
        raise Wrong(f"expected {what}", show(equals), "but got", show(text))
    for part in [contains] if isinstance(contains, str) else contains:
        if part not in text:
            raise Wrong(f"expected {what} to contain", show(part), "but got", show(text))
    if matches is not None and not re.search(matches, text):
        raise Wrong(f"expected {what} to match", show(matches), "but got", show(text))


def require_values(document: Any, expected: Mapping[str, Any]) -> None:
    """A path that can match several values is right if each, or the list of them, is as given."""
    for path, wanted in expected.items():
        values = [node.value for node in find(path, document)]
        if not _is_singular(path) and difference(wanted, values) is None:
            continue
        if not values:
            raise Wrong(f"{path}: expected", show(wanted), "but it is not in", show(document))
        for value in values:
            if words := difference(wanted, value):
                raise Wrong(f"{path}:", *words)


def parse(text: str, what: str) -> Any:
    """A reply's JSON. `what` names the text in the failure, as in "the body"."""
    try:
        return json.loads(text.removeprefix("\ufeff"), parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        raise Wrong(f"{what} is not JSON:", show(text)) from None


def encode(value: Any) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # which is how JSON spells a surrogate


def show(value: Any) -> str:
    """A value as a failure quotes it."""
    try:
        return "nothing" if value is _NOTHING else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "a value nested too deeply"


def difference(expected: Any, actual: Any) -> tuple[str, ...] | None:
    """The first place where two values differ, in words. `true` is not 1, but 1.0 is."""
    waiting = [("$", expected, actual)]
    while waiting:
        where, left, right = waiting.pop()
        if isinstance(left, dict) and isinstance(right, dict):
            waiting += (
                (f"{where}.{key}", left.get(key, _NOTHING), right.get(key, _NOTHING))
                for key in reversed(left | right)
            )
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            waiting += ((f"{where}[{i}]", left[i], right[i]) for i in reversed(range(len(left))))
        elif isinstance(left, bool) != isinstance(right, bool) or left != right:
            place = () if where == "$" else (f"at {where}",)
            return ("expected", show(left), *place, "but got", show(right))
    return None


@functools.cache
def query(path: str) -> "JSONPathQuery":
    """The compiled JSONPath. Probes call it early, so that a typo fails before any build."""
    import jsonpath_rfc9535

    try:
        return jsonpath_rfc9535.compile(path)
    except (jsonpath_rfc9535.JSONPathError, ValueError, RecursionError) as error:
        problem = str(error).partition("\n")[0]  # version 2 goes on to draw the path
        raise BadInput(
            f"'{path}' is not a JSONPath: {problem}",
            hint="write it like $.choices[0].text or $['odd-key']",
        ) from None


def find(path: str, document: Any) -> "list[JSONPathNode]":
    from jsonpath_rfc9535 import JSONPathError

    try:
        return query(path).find(document)
    except (JSONPathError, RecursionError) as error:
        raise Wrong(f"{path} cannot be looked up:", str(error)) from None


def without(document: Any, ignored: Iterable[str]) -> Any:
    """Takes out the values at these JSONPaths. In a list, null keeps their places."""
    places = {node.location for path in ignored for node in find(path, document)}
    for *way, last in sorted(places, key=len, reverse=True):
        holder = document
        for key in way:
            holder = holder[key]
        if isinstance(holder, dict):
            del holder[last]
        else:
            holder[last] = None
    return document


def _is_singular(path: str) -> bool:
    """RFC 9535's word for a path of names and indices only. jsonpath-rfc9535 2 does not tell."""
    return not _SELECTS_SEVERAL.search(_QUOTED.sub("", path))


def _refuse_constant(name: str) -> None:
    raise ValueError(name)
