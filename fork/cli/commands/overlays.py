"""The arguments and the report of `fork overlays`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fork.formats.report import Block, Report, Table, count, error_notice
from fork.operations.overlays import ListedOverlay, list_overlays


def run(
    folders: Annotated[
        list[str] | None, typer.Argument(metavar="[DIR]...", help="List only these.")
    ] = None,
    one: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="List the only overlay, or the one bumped on BRANCH."),
    ] = None,
) -> Report:
    overlays = list_overlays(Path.cwd(), folders or (), one)
    rows = [(each.path, each.bump_branch, _extras(each)) for each in overlays]
    blocks: list[Block] = [Table(("overlay", "bumped on", "the watch also runs"), rows)]
    blocks += (error_notice(each.damage, "warning") for each in overlays if each.damage)
    title = f"Found {count(len(overlays), 'overlay')}"
    return Report(title, blocks if rows else [], {"overlays": [*map(_fields, overlays)]})


def _extras(overlay: ListedOverlay) -> str:
    return ", ".join(["sync"] * overlay.sync + [f"branch {overlay.branch}"] * bool(overlay.branch))


def _fields(overlay: ListedOverlay) -> dict[str, Any]:
    return {
        "path": overlay.path,
        "name": overlay.name,
        "bump_branch": overlay.bump_branch,
        "sync": overlay.sync,
        "branch": overlay.branch,
    }
