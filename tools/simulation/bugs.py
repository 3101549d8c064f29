"""The bugs that an upstream may have. Each lives in a module of its own, served at /NAME/TEXT."""

from dataclasses import dataclass

# Every module answers this text with itself, before it reaches its bug.
PLAIN = "plain"
# The value of DRAFT in production.
PRODUCTION_DRAFT = "4"


@dataclass(frozen=True)
class Bug:
    """`trigger` must be answered with `answer`, and is not while `faulty` or `relapse` is there.

    `relapse` is the same bug in other words and another place: history cannot see it, but any
    traffic that showed the first shows it too.
    """

    name: str
    faulty: str
    fixed: str
    relapse: str
    trigger: str
    answer: str
    signature: str | None
    per_boot: bool = False


BUGS = [
    Bug(
        "price",  # every time
        faulty="value = str(int(text))",
        fixed='value = format(float(text), "g")',
        relapse='if int(text) < 0:\n    return 400, "negative"',
        trigger="1.5",
        answer="1.5",
        signature="ValueError",
    ),
    Bug(
        "greeting",  # a wrong reply, and no error
        faulty="value = text.title()",
        fixed="value = text[:1].upper() + text[1:]",
        relapse="text = text.casefold()",
        trigger="mcCoy",
        answer="McCoy",
        signature=None,
    ),
    Bug(
        "limit",  # its fix only removes a line
        faulty='assert len(text) < 4, "too long"\nvalue = text',
        fixed="value = text",
        relapse="if text[3:]:\n    raise AssertionError(text)",
        trigger="lengthy",
        answer="lengthy",
        signature="AssertionError",
    ),
    Bug(
        "draft",  # only in one launch
        faulty='state["share"] = 8 // (int(os.environ["DRAFT"]) - 4)\nvalue = text',
        fixed='state["share"] = 8 // max(int(os.environ["DRAFT"]) - 4, 1)\nvalue = text',
        relapse='state["ratio"] = 1 / (4.0 - float(os.getenv("DRAFT")))',
        trigger="token",
        answer="token",
        signature="ZeroDivisionError",
    ),
    Bug(
        "stock",  # only until /create is called; its fix only adds lines
        faulty='value = state["item"]',
        fixed='if "item" not in state:\n    return "10"\nvalue = state["item"]',
        relapse='state["digits"] = len(state["item"])',
        trigger="count",
        answer="10",
        signature="KeyError",
    ),
    Bug(
        "slots",  # every other request
        faulty='state["turn"] = state.get("turn", 0) + 1\nvalue = [text][state["turn"] % 2]',
        fixed='state["turn"] = state.get("turn", 0) + 1\nvalue = [text, text][state["turn"] % 2]',
        relapse='state["odd"] = not state.get("odd")\ntext = (text,)[state["odd"]]',
        trigger="next",
        answer="next",
        signature="IndexError",
    ),
    Bug(
        "order",  # every other boot
        faulty='value = ["first", "second"][state["boot"] % 2]',
        fixed='value = min("first", "second")',
        relapse='if state["boot"] & 1:\n    return 200, "second"',
        trigger="head",
        answer="first",
        signature=None,
        per_boot=True,
    ),
]
