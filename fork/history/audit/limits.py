"""When a touch alone makes a commit a follow-up. In time every line is changed by something, but
repairs are small and come soon. tools/score-audit shows what other limits would find."""

import re

FOCUSED_LINES = 30  # a commit of so few lines of code is about one thing
# A follow-up of more lines has remade a generated file, whose history would take minutes to judge.
VAST_LINES = 1000
FAR = 2  # from this depth on, a chain of follow-ups drifts away from the fix unless it is tight
_OWN_LINES, _OWN_LINES_IN_A_REPAIR, _LINES_BESIDE = 100, 300, 60
_MONTH, _HALF_A_YEAR, _YEAR = 30, 180, 365  # in days
_UPKEEP = re.compile(
    r"\b(?:refactor\w*|re(?:nam|writ|mov|organi[sz]|design)\w*|clean\w*|tidy\w*|simplif\w*"
    r"|deprecat\w*|mov(?:e|ing)|drop|feat(?:ure)?|support|perf|optimi[sz]\w*)\b",
    re.IGNORECASE,
)
_REPAIR = re.compile(r"fix|bug|regress|crash|leak|overflow|\bcorrect|secur|\bCVE-", re.IGNORECASE)
_DEPENDENCY_LIST = re.compile(
    r"(?:^|/)(?:(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in)|go\.(?:mod|sum)"
    r"|[^/]+[.-]lock(?:\.json|\.yaml)?)$"
)


def has_unrelated_neighbours(path: str) -> bool:
    """Whether it lists dependencies, where the line beside one is about another."""
    return bool(_DEPENDENCY_LIST.search(path))


def most_lines(subject: str, distance: int, days: float, depth: int) -> int:
    """How many lines of code the commit may change in all. It came `days` after the lines that it
    touches, which are the patch's at `depth` 0, a follow-up's at 1, and so on."""
    is_repair, is_carried = bool(_REPAIR.search(subject)), depth == 0
    if depth >= FAR:
        return FOCUSED_LINES if distance == 0 and days <= _MONTH else 0
    if _UPKEEP.search(subject) and not is_repair:
        return FOCUSED_LINES if days <= (_MONTH if distance or not is_carried else _YEAR) else 0
    if distance == 0 and (is_carried or days <= _YEAR):
        return _OWN_LINES_IN_A_REPAIR if is_repair and is_carried else _OWN_LINES
    wait = _MONTH if not is_carried else 2 * _YEAR if is_repair else _HALF_A_YEAR
    return _LINES_BESIDE if days <= wait else 0
