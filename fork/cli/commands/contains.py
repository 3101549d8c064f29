"""The arguments and the report of `fork contains`."""

from typing import Annotated

import typer

from fork.cli.options import Offline, folder_context
from fork.errors import Exit
from fork.formats.report import Block, Excerpt, Notice, Report
from fork.history.model import History
from fork.operations.contains import contains


def run(
    ref: Annotated[
        str, typer.Argument(metavar="REF", help="The fix: a commit id, pr:123, or a URL of either.")
    ],
    tag: Annotated[str, typer.Argument(metavar="TAG", help="A release tag, or any commit.")],
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="A URL or a local clone. Default: the overlay's upstream, else this clone.",
        ),
    ] = None,
    offline: Offline = False,
) -> Report:
    answer = contains(folder_context(offline), ref, tag, upstream=upstream)
    finding = answer.finding
    headline, *evidence = finding.evidence
    data = {
        "history": finding.history.value,
        "landed": finding.history.landed,
        "is_ancestor": finding.is_ancestor,
        "commit": finding.commit,
        "commits": list(finding.commits),
        "via": finding.via,
        "first_tag": finding.first_tag,
        "tag": tag,
        "tag_commit": answer.tag_commit,
        "evidence": "\n".join(finding.evidence),
        "notices": list(finding.notices),
    }
    ref = answer.ref.text
    if finding.history == History.UNKNOWN:
        title = f"Could not tell whether {ref} is in {tag}: unknown"
        return Report(title, [Excerpt(headline, evidence)], data, exit=Exit.UNDETERMINED)
    if finding.is_ancestor not in (None, finding.history.landed):
        verdict = "present" if finding.is_ancestor else "absent"
        evidence.append(f"`git merge-base --is-ancestor` alone would call it {verdict}")
    blocks: list[Block] = [Excerpt(headline, evidence)]
    blocks += [Notice("note", notice) for notice in finding.notices]
    if finding.history.landed:
        return Report(f"Yes, {ref} is in {tag}: {finding.history}", blocks, data)
    title = f"No, {ref} is not in {tag}: {finding.history}"
    see = f"see what it did with `git show {finding.via[:12]}`" if finding.via else None
    return Report(title, blocks, data, next=see, exit=Exit.NO)
