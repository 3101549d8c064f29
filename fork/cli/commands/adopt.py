"""The arguments and the report of `fork adopt`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from fork.cli.commands.init import Library, files_table, start_fields, start_notices
from fork.cli.options import Offline, folder_context
from fork.formats.report import Block, Cell, Notice, Report, Table, count, error_notice
from fork.history.model import short
from fork.operations.adopt import Adopted, adopt
from fork.operations.adopt.from_branch import AdoptedBranch, adopt_branch
from fork.operations.adopt.read_folder import NO_PATCH, PatchFolder
from fork.overlay.upstream_map import Ref
from fork.series.branch.clone import listed

_FITS = {
    "exact": Cell("exact"),
    "offset": Cell("offset", "warn"),
    "not-portable": Cell("not portable", "warn"),
    "unreadable": Cell("unreadable", "bad"),
}
_NEEDS_REPAIR = Cell("needs repair", "bad")
_FUZZ = "`fork refresh --fuzz` places what it safely can, and opens the rest for you to settle"


def run(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            help="Patches for quilt, Debian, Buildroot, Yocto or Electron; with --branch, a clone.",
        ),
    ],
    upstream: Annotated[str, typer.Option(metavar="URL", help="A URL or a local clone.")],
    tag: Annotated[str, typer.Option("--tag", metavar="TAG", help="The tag that they apply to.")],
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Make a patch of each commit of this branch.")
    ] = None,
    copy: Annotated[
        bool, typer.Option("--copy", help="Copy to patches/ even if DIR is inside this folder.")
    ] = False,
    unmapped: Annotated[
        Literal["none"] | None,
        typer.Option(help="Mark each patch that could not be mapped as the fork's own."),
    ] = None,
    library: Library = False,
    offline: Offline = False,
) -> Report:
    context = folder_context(offline)
    if branch is not None:
        own = bool(unmapped)
        return _branch_report(
            adopt_branch(
                context, folder, branch, upstream, tag, library=library, unmapped_are_own=own
            )
        )
    adopted = adopt(
        context, folder, upstream, tag, copy=copy, library=library, unmapped_are_own=bool(unmapped)
    )
    return adopt_report(adopted)


def adopt_report(adopted: Adopted) -> Report:
    source, config = adopted.source, adopted.start.overlay.config
    kinds = {name: kind for name, (kind, _) in adopted.fits.items()}
    rows = [
        (name, _FITS.get(kinds.get(name, "exact"), _NEEDS_REPAIR), _upstream(refs), how)
        for name, (refs, how) in adopted.provenance.items()
    ]
    blocks: list[Block] = [Table(("patch", "on the pin", "upstream", "how we know"), rows)]
    blocks.append(files_table(adopted.start))
    for kind, error in adopted.fits.values():
        notice = error_notice(error)._replace(level="warning")
        if kind != "offset":
            blocks.append(notice._replace(hint=_FUZZ) if "for repair" in error.hint else notice)
    blocks += (error_notice(warning, "warning") for warning in adopted.warnings)
    blocks += _left_out(source)
    place = "used in place at" if adopted.in_place else "copied to"
    blocks.append(
        Notice(
            "note", f"the patches are {place} {config.paths.patches}/, ordered by {source.order}"
        )
    )
    blocks += start_notices(adopted.start)

    unmapped = [name for name, found in adopted.provenance.items() if not found.refs]
    steps = ["`fork map PATCH REF` for each unmapped patch (`none` if it is your own)"] * bool(
        unmapped
    )
    if {"offset", "rejected"}.intersection(kinds.values()):
        steps.append("`fork refresh --fuzz`" if "rejected" in kinds.values() else "`fork refresh`")
    patches = [
        {"name": name, "refs": list(map(str, refs)), "how": how, "fit": kinds.get(name, "exact")}
        for name, (refs, how) in adopted.provenance.items()
    ]
    return Report(
        f"Adopted {count(len(rows), 'patch')} on {config.upstream.tag}; {len(unmapped)} unmapped",
        blocks,
        start_fields(adopted.start)
        | {"patches": patches, "skipped": list(source.skipped), "doubts": source.doubts},
        next=", then ".join([*steps, "`fork check`"]),
    )


def _branch_report(done: AdoptedBranch) -> Report:
    report = adopt_report(done.adopted)
    why = "these commits have no patch: they are empty, in the pin, or discarded by a merge"
    notes = [Notice("note", why, details=listed(done.left_out))] if done.left_out else []
    left_out = [commit.oid for commit in done.left_out]
    fields = {"head": done.head, "commits": done.commits, "left_out": left_out}
    return replace(report, blocks=[*report.blocks, *notes], data={**report.data, **fields})


def _left_out(source: PatchFolder) -> Iterator[Notice]:
    if patches := [f"{name}: {why}" for name, why in source.skipped.items() if why != NO_PATCH]:
        hint = "to carry one, put it in the patches folder and name it in the series"
        yield Notice(
            "warning", f"{count(len(patches), 'patch')} not adopted", hint, details=patches
        )
    if others := [name for name, why in source.skipped.items() if why == NO_PATCH]:
        yield Notice("note", f"left out, since they hold no diff: {', '.join(others)}")
    if source.doubts:
        message = "could not tell all that the old build applies"
        yield Notice("warning", message, "compare the series with its log", details=source.doubts)


def _upstream(refs: list[Ref]) -> Cell:
    return Cell(" ".join(map(_brief, refs))) if refs else Cell("unmapped", "warn")


def _brief(ref: Ref) -> str:
    word = f"pr:{ref.value}" if ref.kind == "pull" else short(ref.value) or "none"
    return f"watch={word}" if ref.watch else word
