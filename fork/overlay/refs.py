"""A REF: how a user names an upstream change."""

import re
from typing import Literal, NamedTuple

from fork.errors import BadInput

_HEX = r"(?P<commit>[0-9a-f]{7,64})"
_NUMBER = r"0*(?P<pull>[1-9][0-9]{0,9})"
_PROJECT = r"https?://(?:www\.)?(?P<project>[^/\s]+(?:/[^/\s]+)+?)(?:\.git)?(?:/-)?"
_TAIL = r"(?:\.patch|\.diff)?/?(?:[?#].*)?"
_SPELLINGS = (
    _HEX,
    rf"pr:#?{_NUMBER}",
    rf"{_PROJECT}/pull/[0-9]+/(?:commits|changes|files)/{_HEX}{_TAIL}",
    rf"{_PROJECT}/merge_requests/[0-9]+/diffs\?commit_id={_HEX}",
    rf"{_PROJECT}/commits?/{_HEX}{_TAIL}",
    rf"{_PROJECT}/(?:pull|merge_requests)/{_NUMBER}(?:/(?:files|commits|changes|diffs))?{_TAIL}",
)


class Ref(NamedTuple):
    kind: Literal["commit", "pull", "none"]
    value: str  # lower-case hex digits, or the pull request's number
    text: str  # as the user wrote it, less `watch=`
    watch: bool = False
    project: str | None = None  # from a URL: "github.com/acme/server"

    def __str__(self) -> str:
        return f"watch={self.text}" if self.watch else self.text


def parse_ref(word: str, *, file: str | None = None, line: int | None = None) -> Ref:
    watch = word.lower().startswith("watch=")
    text = word[len("watch=") :] if watch else word
    if text.lower() == "none" and not watch:
        return Ref("none", "", text)
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, text, re.IGNORECASE):
            parts = match.groupdict()
            project = parts.get("project", "").lower() or None
            if "commit" in parts:
                return Ref("commit", parts["commit"].lower(), text, watch, project)
            return Ref("pull", parts["pull"], text, watch, project)
    raise BadInput(
        f"'{word}' names no upstream change",
        hint="write a commit id of 7 or more hex digits, pr:123, a commit or pull request URL, "
        "`none` for a patch of your own, or watch=REF",
        file=file,
        line=line,
    )
