"""Later upstream commits that say they fix or follow up a commit that we carry."""

from collections.abc import Collection

from fork.git.commits import Commit
from fork.history import messages
from fork.history.evidence import named
from fork.history.fix import Fix
from fork.history.model import short
from fork.history.survey import CommitIndex


def follow_ups(survey: CommitIndex, fix: Fix, target: str, known: Collection[str]) -> list[str]:
    """`known` commits are accounted for already: the patch's own, its picks and reverts."""
    graph = survey.graph
    by_title: dict[str, list[Commit]] = {}
    for commit in survey.citing(fix.names):
        title = messages.plain_title(messages.title_of(commit))
        is_copy = any(ours in title for ours in fix.names.titles) and not messages.says_undo(commit)
        is_later = graph.contains(commit.oid, fix.commit.oid) or commit.time > fix.commit.time
        if is_later and not is_copy and _claim(commit, fix):
            by_title.setdefault(title, []).append(commit)
    notices = []
    for copies in by_title.values():
        if not any(commit.oid in known for commit in copies):
            is_in = any(graph.contains(target, commit.oid) for commit in copies)
            notices.append(
                f"{named(copies[0])} says that it follows up {short(fix.commit.oid)}, "
                f"and is {'' if is_in else 'not '}in the tag"
            )
    return notices


def _claim(commit: Commit, fix: Fix) -> str | None:
    names = fix.names._replace(numbers=fix.names.numbers - {messages.own_number(commit)})
    return messages.citation(commit, names, messages.follow_up_lines(commit))
