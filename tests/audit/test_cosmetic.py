"""Which edits change what code does."""

import pytest

from fork.history.audit.cosmetic import Code, Replacement, is_cosmetic

PYTHON = '''\
def read(request, limit=10):
    """Read it."""
    body = request.receive()
    if len(body) > min(limit, 99):
        raise ValueError("too long")
    count = 0
    log(f"{body!r} is read")
    return decode(body, count)
'''
C = """\
static int parse(char *text, int size)
{
  int left = size; /* bytes */
  if(left < 4)
    return -1;
  strcpy(out, text);
  return left;
}
"""
WRAPPED = "(\n        len(body)\n        > min(limit, 99)\n    ):"


def judge(path, before, old, new):
    assert old in before
    was, now = (text.split("\n") for text in (before, before.replace(old, new)))
    head = next(at for at, pair in enumerate(zip(was, now, strict=False)) if pair[0] != pair[1])
    tail = 0
    while tail < min(len(was), len(now)) - head and was[~tail] == now[~tail]:
        tail += 1
    edit = Replacement(range(head, len(was) - tail), range(head, len(now) - tail))
    return is_cosmetic(edit, *(Code(path, "\n".join(lines).encode()) for lines in (was, now)))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"too long"', "'too long'", True),
        ('("too long")', '(\n            "too long",\n        )', True),
        ('("too long")', '(\n            "too "\n            "long"\n        )', True),
        ("len(body) > min(limit, 99):", WRAPPED, True),
        ("Read it.", "Read it.\n\n    x = 1 is no code here.\n    ", True),
        ("count = 0", "count = 0  # so far", True),
        ("count = 0", "count: int | None = 0", True),
        ("request, limit=10)", "request: Request, limit: dict[str, int] = 10) -> bytes", True),
        ("request, limit=10)", "\n    request: Request,\n    limit: int = 10,\n) -> bytes", True),
        ("request.receive()", "t.cast(bytes, request.receive())", True),
        ("body", "payload", True),
        ("limit", "most", True),
        ("    ", "\t", True),
        ("min(", "max(", False),
        ("receive", "receive_all", False),
        ("decode(body, count)", "decode(body, limit)", False),
        ("decode(body, count)", "decode(count, body)", False),
        ("> min", ">= min", False),
        ("99", "100", False),
        ("too long", "too  long", False),
        ('"too long"', '"# too long"', False),
        ("limit=10", "limit: int = 11", False),
        ("    count = 0", "        count = 0", False),
        ("len(body) > min(limit, 99)", "(len(body) > min)(limit, 99)", False),
        ("    count = 0\n", "", False),
    ],
)
def test_python(old, new, expected):
    assert judge("a.py", PYTHON, old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("if(left < 4)\n    return", "if (left<4) return", True),
        ("/* bytes */", "/* bytes,\n     not = characters; */", True),
        ("char *text", "const char* text", True),
        ("left", "remaining", True),
        ("text", "input", True),
        ("strcpy", "stpcpy", False),
        ("int left", "size_t left", False),
        ("return left", "return size", False),
        ("-1", "1", False),
    ],
)
def test_c(old, new, expected):
    assert judge("a.c", C, old, new) == expected
