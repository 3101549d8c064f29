"""The arguments and the report of `fork branch`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.formats.report import Block, Notice, Report, Table, count
from fork.operations.branch import WrittenBranch, write_branch


def run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The branch to make or to move.")],
    repo: Annotated[
        Path, typer.Option("--repo", metavar="REPO", help="Your clone, or a bare repository.")
    ],
    offline: Offline = False,
) -> Report:
    done = write_branch(overlay_context(offline), name, repo)
    rows = [(patch.name, oid[:12], patch.subject) for patch, oid in done.commits]
    blocks: list[Block] = [Table(("patch", "commit", "title"), rows)] if rows else []
    blocks += [Notice("note", f"{each} is retiring, so it has no commit") for each in done.retiring]
    if done.regressed:
        message = f"{name} lacks the fix of a retired patch, which has regressed in {done.tag}"
        hint = "before you push, `fork restore` or `fork drop` it, and write the branch again"
        blocks.append(Notice("warning", message, hint, details=done.regressed))
    if done.strangers:
        message = f"{name} had patches that this overlay never had, and a push would remove them"
        hint = "if a colleague added them, pull the overlay and write the branch again"
        blocks.append(Notice("warning", message, hint, details=done.strangers[:10]))
    if done.kept:
        blocks.append(Notice("note", f"the old commits of {name} stay at {done.kept}"))
    changed = done.head != done.previous
    what = f"{count(len(rows), 'patch')} on {done.tag}"
    return Report(
        f"Wrote {what} to {name} in {repo}" if changed else f"{name} already is {what}",
        blocks,
        {
            "branch": name,
            "tag": done.tag,
            "pin": done.pin,
            "commit": done.head,
            "previous": done.previous,
            "changed": changed,
            "kept": done.kept,
            "strangers": done.strangers,
            "regressed": done.regressed,
            "patches": [{"name": patch.name, "commit": oid} for patch, oid in done.commits],
        },
        next=_push(done, name, repo),
    )


def _push(done: WrittenBranch, name: str, repo: Path) -> str | None:
    """The lease names the commit that was checked, so a later one on the server stops the push."""
    if not (push := done.push) or push.commit == done.head:
        return None
    lease = [f"--force-with-lease={name}:{push.commit}"] * push.is_rewritten
    return f"`git {shlex.join(['-C', str(repo), 'push', *lease, push.remote, name])}`"
