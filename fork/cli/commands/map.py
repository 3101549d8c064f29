"""The arguments and the report of `fork map`."""

from typing import Annotated

import typer

from fork.cli.options import Offline, PatchName, overlay_context
from fork.errors import Undetermined
from fork.formats.report import Block, Cell, Notice, Report, Table, error_notice
from fork.history.model import short
from fork.history.refs.resolve import Resolved
from fork.operations.map import map_patch


def run(
    patch: PatchName,
    refs: Annotated[
        list[str],
        typer.Argument(
            metavar="REF...",
            help="Commit ids, pr:123 or their URLs; `none` for a patch of your own; "
            "watch=REF for a change that is only related; fixes=ID adds a CVE or GHSA id.",
        ),
    ],
    offline: Offline = False,
) -> Report:
    mapped = map_patch(overlay_context(offline), patch, refs)
    rows = [[str(ref), *_described(mapped.found.get(ref))] for ref in mapped.refs]
    blocks: list[Block] = [Table(["ref", "commit", "upstream"], rows)]
    if mapped.fixes:
        blocks.append(f"It fixes {', '.join(mapped.fixes)}.")
    if mapped.before and mapped.before != mapped.refs:
        blocks.append(f"It was mapped to {' '.join(map(str, mapped.before))}.")
    errors = {e.message: e for e in mapped.found.values() if isinstance(e, Undetermined)}
    blocks += [Notice("warning", e.message, e.hint, details=e.details) for e in errors.values()]
    blocks += [error_notice(stray, "warning") for stray in mapped.strays]
    if mapped.is_retiring and mapped.before != mapped.refs:
        blocks.append(Notice("note", "it is proposed for retirement; `retire` asks history again"))
    resolved = [found for found in mapped.found.values() if isinstance(found, Resolved)]
    data = {
        "patch": mapped.patch,
        "refs": [str(ref) for ref in mapped.refs],
        "fixes": mapped.fixes,
        "commits": [c.oid for found in resolved if not found.ref.watch for c in found.commits],
        "warnings": [stray.message for stray in mapped.strays],
    }
    title = f"Mapped {mapped.patch} in {mapped.file}"
    return Report(title, blocks, data, next="see how it stands with `fork status`")


def _described(found: Resolved | Undetermined | None) -> list[str | Cell]:
    if found is None:
        return ["", "the fork's own patch"]
    if isinstance(found, Undetermined):
        return [Cell("not found", "warn"), "history reads `unknown` until it is"]
    return [short(found.head), f"{found.title} (open)" if found.is_open else found.title]
