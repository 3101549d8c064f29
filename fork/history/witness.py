"""Answers, for many fixes at once: is this fix in this release?"""

from collections.abc import Sequence

from fork.git.repository import Repository
from fork.history.model import Finding, History, Question


def judge(
    repository: Repository, questions: Sequence[Question], target: str, *, brief: bool = False
) -> list[Finding]:
    """One finding a question. `brief` leaves out the first tag, watched changes and notices."""
    found = repository.find_commits(
        ref.value for question in questions for ref in question.refs if ref.kind == "commit"
    )
    walk = "".join(f"{commit}\n" for commit in [*found.values(), f"^{target}"]).encode()
    outside = set(repository.run("rev-list", "--stdin", stdin=walk).decode().split())
    findings = []
    for question in questions:
        refs = [ref for ref in question.refs if not ref.watch]
        commits = tuple(found[ref.value] for ref in refs if ref.value in found)
        missing = [commit for commit in commits if commit in outside]
        if refs and all(ref.kind == "none" for ref in refs):
            findings.append(Finding(History.LOCAL, ("the fork's own patch",)))
        elif not refs or len(commits) < len(refs) or (missing and repository.is_shallow):
            findings.append(Finding(History.UNKNOWN, ("no upstream commit was found for it",)))
        elif not missing:
            said = (f"{commits[-1][:9]} is in the tag",)
            findings.append(Finding(History.ANCESTOR, said, True, commits[-1], commits))
        else:
            query = ("tag", "--sort=creatordate", "--contains", missing[0])
            tags = [] if brief else repository.run_on_refs(*query).stdout.decode().split()
            said = (f"{missing[0][:9]} is not in the tag",)
            first = tags[0] if tags else None
            findings.append(Finding(History.ABSENT, said, False, missing[0], commits, None, first))
    return findings
