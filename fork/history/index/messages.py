"""What commit messages say: which change they cite, and whether as a pick, revert or follow-up."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from fork.git.commits import Commit
from fork.history.model import short

# These run over every message, so each starts with a character class that lets the search skip.
_ID = re.compile(r"[0-9a-f](?<![0-9a-zA-Z].)[0-9a-f]{6,63}(?![0-9a-zA-Z])")
_NUMBER = re.compile(
    r"[0-9](?i:(?<=[#!].)|(?<=\bGH-.)|(?<=\bPR.)|(?<=\bPR .)|(?<=/pull/.)|(?<=/merge_requests/.))"
    r"[0-9]*\b"
)
_CHANGE_ID = re.compile(r"^Change-Id: *(I[0-9a-f]{8,})", re.MULTILINE)
_OWN_NUMBER_IN_SUBJECT = re.compile(
    r"^(?:Merge|Merged|Auto merge of|Rollup merge of) (?:pull request |PR )?[#!]?(\d+)\b"
    r"|\((?:#|!|GH-|pull request #)(\d+)\)\.?\s*$"
)
_OWN_NUMBER_IN_BODY = re.compile(
    r"^(?:See merge request \S*!|(?:PR-URL|Pull-Request|Part-of): <?\S*/(?:pull|merge_requests)/"
    r"|\(Merged from \S*/pull/)(\d+)\b",
    re.MULTILINE | re.IGNORECASE,
)
_CLOSES = re.compile(r"^Closes:? (?:#|gh-|\S*/pull/)(\d+)\b", re.MULTILINE | re.IGNORECASE)
_DECORATION = re.compile(r"^(?:\s*\[[^\]]*\])+|\((?:#|!|gh-)\d+\)")
_PICK = re.compile(r"cherry.?pick|back.?port|\bcommit \w+ upstream|upstream commit", re.IGNORECASE)
_PICKED_FROM = (
    r"(?i)(?:cherry.?picked from|backport of|upstream commit)(?: commit)? ([0-9a-f]{7,64})\b"
)
_REVERT_WORD = re.compile(
    r"\b(?:revert(?:s|ed|ing)?|roll(?:s|ed|ing)? ?back|back(?:s|ed|ing)? ?out|undo(?:es)?)\b",
    re.IGNORECASE,
)
_REVERTS_COMMIT = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_FOLLOW_UP = re.compile(
    r"\b(?:fix(?:e[sd]|ing|up)?|follow(?:s|ing)?.?up|regress\w*|introduced|caused|broke\w*|amend\w*"
    r"|(?:in)?complete[sd]?|correct(?:s|ed|ion)?|adjusts?|repair(?:s|ed)?|missed|forgot\w*)\b",
    re.IGNORECASE,
)
_SHORTEST_QUOTE = 25  # a revert may cut the title short; less than this could be any title
_SHORTEST_ID = 7  # git abbreviates no further by default, so every citation shares this much


class CommitNames(NamedTuple):
    """All that a message may cite a change by: commit ids, pull request numbers, titles."""

    ids: frozenset[str]
    numbers: frozenset[str]
    titles: frozenset[str]
    change_ids: frozenset[str]

    def __or__(self, other: "CommitNames") -> "CommitNames":
        return CommitNames(*(ours | theirs for ours, theirs in zip(self, other, strict=True)))

    @property
    def keys(self) -> set[str]:
        """A commit that cites the change has one of these among its own `keys`."""
        numbers = {f"#{number}" for number in self.numbers}
        return {oid[:_SHORTEST_ID] for oid in self.ids} | numbers | self.titles | self.change_ids


def names_of(commits: Iterable[Commit], pull: str | None = None) -> CommitNames:
    listed = list(commits)
    numbers = {pull, *(n for c in listed for n in (own_number(c), *closed_numbers(c)))}
    return CommitNames(
        frozenset(commit.oid for commit in listed),
        frozenset(filter(None, numbers)),
        frozenset(filter(None, (plain_title(title_of(commit)) for commit in listed))),
        frozenset(found for commit in listed for found in _CHANGE_ID.findall(commit.body)),
    )


def keys(commit: Commit) -> set[str]:
    """Search keys for all that a message could be citing, and for its own title."""
    message = f"{commit.subject}\n{commit.body}"
    return {
        plain_title(title_of(commit)),
        *(oid[:_SHORTEST_ID] for oid in _ID.findall(message)),
        *(f"#{number}" for number in _NUMBER.findall(message)),
        *(_CHANGE_ID.findall(commit.body) if "Change-Id" in commit.body else ()),
    }


def having(key: str, commits: Iterable[Commit]) -> list[Commit]:
    """The commits with `key` among their `keys`, found without parsing most of the others."""
    if " " in key:  # only a title has several words
        word = max(key.split(), key=len)
        likely = (commit for commit in commits if word in title_of(commit).lower())
        return [commit for commit in likely if plain_title(title_of(commit)) == key]
    word = key.removeprefix("#")
    likely = (
        c for c in commits if word in c.body or word in title_of(c).lower() or word in c.subject
    )
    return [commit for commit in likely if key in keys(commit)]


def own_number(commit: Commit) -> str | None:
    """The pull request that a commit says it merges. Of several `(#N)` that is the last."""
    found = _OWN_NUMBER_IN_SUBJECT.search(commit.subject) or _OWN_NUMBER_IN_BODY.search(commit.body)
    return next(filter(None, found.groups())) if found else None


def closed_numbers(commit: Commit) -> list[str]:
    """Pull requests, or issues, that a commit pushed by hand says it closes."""
    return _CLOSES.findall(commit.body)


def title_of(commit: Commit) -> str:
    """The subject, or for a forge's merge commit the pull request's title."""
    if commit.subject.startswith(("Merge pull request ", "Merge branch ")) and own_number(commit):
        return commit.body.strip().partition("\n")[0] or commit.subject
    return commit.subject


@lru_cache(maxsize=4096)
def plain_title(title: str) -> str:
    """A title without case, punctuation, leading `[tags]` and pull request numbers."""
    return " ".join(re.findall(r"\w+", _DECORATION.sub("", title.lower())))


def citation(commit: Commit, names: CommitNames, text: str | None = None) -> str | None:
    """How a message, or `text` from it, cites a change, as evidence: "names #12". Else None."""
    text = f"{commit.subject}\n{commit.body}" if text is None else text
    for cited in _ID.findall(text):
        if any(oid.startswith(cited) for oid in names.ids):
            return f"names {short(cited)}"
    if names.change_ids.intersection(_CHANGE_ID.findall(text)):
        return "has the same Change-Id"
    if numbers := names.numbers.intersection(_NUMBER.findall(text)):
        return f"names #{min(numbers)}"
    if plain_title(title_of(commit)) in names.titles:
        return "has the same title"
    words = " {} ".format(" ".join(re.findall(r"\w+", text.lower())))
    for title in names.titles:
        is_cut_short = len(title) > _SHORTEST_QUOTE and has_revert_title(commit)
        if f" {title} " in words or (is_cut_short and f" {title[:_SHORTEST_QUOTE]}" in words):
            return "quotes its title"
    return None


def mentions_pick(commit: Commit) -> bool:
    return bool(_PICK.search(commit.subject) or _PICK.search(commit.body))


def picked_from(commit: Commit) -> list[str]:
    """The ids of the commits that a message says it is a copy of."""
    return re.findall(_PICKED_FROM, commit.body)


def mentions_revert(commit: Commit) -> bool:
    return bool(_REVERT_WORD.search(commit.subject) or _REVERT_WORD.search(commit.body))


def has_revert_title(commit: Commit) -> bool:
    return bool(_REVERT_WORD.search(title_of(commit)))


def is_revert_of(commit: Commit, names: CommitNames) -> bool:
    """Whether a message says outright, and not in passing, that it reverts a change."""
    if any(
        oid.startswith(cited) for cited in _REVERTS_COMMIT.findall(commit.body) for oid in names.ids
    ):
        return True
    verb, _, rest = plain_title(title_of(commit)).partition(" ")
    is_quoted = any(rest == title or rest.startswith(title + " ") for title in names.titles)
    is_numbered = names.numbers.intersection(_NUMBER.findall(commit.subject)) - {own_number(commit)}
    return verb == "revert" and (is_quoted or bool(is_numbered))


def follow_up_citation(commit: Commit, names: CommitNames) -> str | None:
    """How a message cites a change where it speaks of fixing or following up something."""
    others = names._replace(numbers=names.numbers - {own_number(commit)})
    return citation(commit, others, _follow_up_lines(commit))


def _follow_up_lines(commit: Commit) -> str:
    sentences = re.split(r"\n\n|(?<=[.!?])\s|\n(?=[\w-]+: )", f"{commit.subject}\n\n{commit.body}")
    return "\n".join(s for s in sentences if _FOLLOW_UP.search(s) or _REVERT_WORD.search(s))
