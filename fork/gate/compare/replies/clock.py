"""Finds the present time in a reply. Two runs may well agree on the date, the minute, or the time
at which their one build was made, and the candidate then differs from both."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

# With the weekday first, so that it goes too. Go, C and JavaScript put the month before the day.
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d/%b/%Y"),
    *("%a, %d %b %Y", "%d %b %Y", "%d %B %Y", "%A, %B %d, %Y", "%B %d, %Y", "%b %d, %Y"),
    *("%a %b %d", "%a %b %e"),
)
_TIME = r"(?P<minute>\d\d:\d\d)(?P<second>:\d\d(?:[.,]\d+)?)?"
_EPOCH = r"(?P<epoch>\d{10})(?P<finer>(?:\d{3}){0,3})(?:\.\d+)?"
_MINUTE = 60
_ONLY_A_TIME = re.compile(r"(?>(?:%\w|[\W\d]|T|Z|UTC|GMT|AM|PM|Mon|Tue|Wed|Thu|Fri|Sat|Sun)*)")


def is_only_a_time(masked: str) -> bool:
    return bool(_ONLY_A_TIME.fullmatch(masked))


class Clock:
    """`spans` are the times during which the arms ran, in seconds since 1970."""

    def __init__(self, spans: Sequence[tuple[float, float]]) -> None:
        # A reply may round its time down to the minute, or up to the second.
        self._spans = [(int(start // _MINUTE * _MINUTE), int(end) + 1) for start, end in spans]
        stamps = [at for start, end in self._spans for at in range(start, end + 1, _MINUTE)]
        moments = [datetime.fromtimestamp(at, zone) for at in stamps for zone in (UTC, None)]
        self._minutes = {moment.strftime("%H:%M") for moment in moments}
        days = {moment.date() for moment in moments}
        self._dates = {day.strftime(form): form for form in _DATES for day in days}
        dates = "|".join(map(re.escape, self._dates))
        self._pattern = re.compile(rf"(?<!\d)(?:(?P<date>{dates})|{_TIME}|{_EPOCH})(?!\d)")

    def masked(self, text: str) -> str:
        """What stands in for a time keeps its format, since a change of that is no noise."""
        return self._pattern.sub(self._mask, text)

    def _mask(self, found: re.Match[str]) -> str:
        if found["date"]:
            return self._dates[found["date"]].replace("%e", "%d")
        if found["minute"] in self._minutes:
            return "%H:%M:%S" if found["second"] else "%H:%M"
        if found["epoch"] and any(a <= int(found["epoch"]) <= b for a, b in self._spans):
            return "%s" + "0" * len(found["finer"])
        return found[0]
