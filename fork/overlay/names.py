"""PATCH: a file name, or a prefix that only one has."""

from collections.abc import Collection

from fork.errors import BadInput


def matches(text: str, names: Collection[str]) -> list[str]:
    """Tab completion gives `patches/0001-x.patch`, so leading folders may be left over."""
    if text in names:
        return [text]
    by_prefix = [name for name in names if text and name.startswith(text)]
    return by_prefix or [name for name in names if text.endswith(f"/{name}")]


def find_name(text: str, names: Collection[str], *, among: str = "the series") -> str:
    found = matches(text, names)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"'{text}' fits {len(found)} patches"
        raise BadInput(problem, details=found[:10], hint="give more of the name")
    raise BadInput(
        f"no patch in {among} is named '{text}'",
        details=list(names)[:10],
        hint="give a patch's file name, or a prefix that only one has",
    )
