"""The arguments and the report of `fork sync`."""

from collections.abc import Sequence

from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, resumable
from fork.formats.report import Block, Notice, Report, Table, count, error_notice
from fork.history.model import short
from fork.operations.sync import sync


@resumable("sync")
def run(resume: Continue = False, offline: Offline = False) -> Report:
    done = sync(overlay_context(offline), resume=resume)
    groups = [
        ("merged", done.incoming, f"as in {done.tag}"),
        ("deleted", done.deleted, "declared with `del`"),
        ("committed", done.overlay_files, "the overlay's own changes"),
    ]
    rows = [
        (what, count(len(paths), "file"), f"{why}: {_some(paths)}")
        for what, paths, why in groups
        if paths
    ]
    blocks: list[Block] = [Table(("result", "files", "why"), rows)]
    blocks += (_new_workflow(path, path in done.deleted) for path in done.workflows)
    blocks += (error_notice(fault, "warning") for fault in done.misaligned)
    data = {
        "tag": done.tag,
        "pin": done.pin,
        "commit": done.commit,
        "merged": list(done.incoming),
        "deleted": list(done.deleted),
        "committed": list(done.overlay_files),
        "new_workflows": list(done.workflows),
        "warnings": [str(fault) for fault in done.misaligned],
    }
    if done.commit is None:
        return Report(f"HEAD already sits on {done.tag}; nothing to do", blocks, data)
    title = f"Synced with {done.tag} in commit {short(done.commit)}"
    return Report(title, blocks, data, next="`fork check`, then push")


def _some(paths: Sequence[str]) -> str:
    return ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")


def _new_workflow(path: str, is_deleted: bool) -> Notice:
    if is_deleted:
        return Notice("note", f"{path} is a new upstream workflow, and was deleted as declared")
    return Notice(
        "warning",
        f"{path} is a new upstream workflow, which will run in the fork once pushed",
        hint=f"read it; to keep it out, declare `del {path} LIFETIME REASON` and sync again",
    )
