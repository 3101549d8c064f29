"""The arguments and the report of `fork sync`."""

from collections.abc import Sequence

from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, resumable
from fork.formats.report import Block, Notice, Report, Table, count, error_notice
from fork.history.model import short
from fork.operations.sync import Sync, sync


@resumable("sync")
def run(resume: Continue = False, offline: Offline = False) -> Report:
    return sync_report(sync(overlay_context(offline), resume=resume))


def sync_report(sync: Sync) -> Report:
    groups = [
        ("merged", sync.incoming, f"as in {sync.tag}"),
        ("deleted", sync.deleted, "declared with `del`"),
        ("committed", sync.overlay_files, "the overlay's own changes"),
    ]
    rows = [
        (what, count(len(paths), "file"), f"{why}: {_some(paths)}")
        for what, paths, why in groups
        if paths
    ]
    blocks: list[Block] = [Table(("result", "files", "why"), rows)]
    blocks += (_new_workflow(path, path in sync.deleted) for path in sync.workflows)
    blocks += (error_notice(fault)._replace(level="warning") for fault in sync.misaligned)
    data = {
        "tag": sync.tag,
        "pin": sync.pin,
        "commit": sync.commit,
        "merged": list(sync.incoming),
        "deleted": list(sync.deleted),
        "committed": list(sync.overlay_files),
        "new_workflows": list(sync.workflows),
        "warnings": [str(fault) for fault in sync.misaligned],
    }
    if sync.commit is None:
        return Report(f"HEAD already sits on {sync.tag}; nothing to do", blocks, data)
    title = f"Synced with {sync.tag} in commit {short(sync.commit)}"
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
