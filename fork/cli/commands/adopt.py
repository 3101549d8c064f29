"""The arguments and the report of `fork adopt`."""

from pathlib import Path
from typing import Annotated

import typer

from fork.cli.commands.init import Library, files_table, runner_notices, start_fields
from fork.cli.options import Offline, folder_context
from fork.formats.report import Block, Cell, Notice, Report, Table, count, error_notice
from fork.history.model import short
from fork.operations.adopt import Adopted, adopt
from fork.overlay.upstream_map import Ref

_FITS = {
    "exact": Cell("exact"),
    "offset": Cell("offset", "warn"),
    "not-portable": Cell("not portable", "warn"),
    "unreadable": Cell("unreadable", "bad"),
}
_NEEDS_REPAIR = Cell("needs repair", "bad")
_FUZZ = "no fuzz is allowed; `fork refresh` marks where each hunk nearly fits, for you to settle"


def run(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="Patches for quilt, Debian, Buildroot, Yocto or Electron."
        ),
    ],
    upstream: Annotated[str, typer.Option(metavar="URL", help="A URL or a local clone.")],
    tag: Annotated[str, typer.Option("--tag", metavar="TAG", help="The tag that they apply to.")],
    copy: Annotated[
        bool, typer.Option("--copy", help="Copy to patches/ even if DIR is inside this folder.")
    ] = False,
    library: Library = False,
    offline: Offline = False,
) -> Report:
    context = folder_context(offline)
    return adopt_report(adopt(context, folder, upstream, tag, copy=copy, library=library))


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
            blocks.append(notice._replace(hint=_FUZZ) if "refresh" in error.hint else notice)
    if source.skipped:
        skipped = [f"{name}: {why}" for name, why in source.skipped.items()]
        blocks.append(
            Notice("warning", f"{count(len(skipped), 'file')} not adopted", details=skipped)
        )
    place = "used in place at" if adopted.in_place else "copied to"
    blocks.append(
        Notice(
            "note", f"the patches are {place} {config.paths.patches}/, ordered by {source.order}"
        )
    )
    blocks += runner_notices(adopted.start)

    unmapped = [name for name, found in adopted.provenance.items() if not found.refs]
    steps = ["`fork map PATCH REF` for each unmapped patch (`none` if it is your own)"] * bool(
        unmapped
    )
    steps += ["`fork refresh`"] * bool({"offset", "rejected"}.intersection(kinds.values()))
    patches = [
        {"name": name, "refs": list(map(str, refs)), "how": how, "fit": kinds.get(name, "exact")}
        for name, (refs, how) in adopted.provenance.items()
    ]
    return Report(
        f"Adopted {count(len(rows), 'patch')} on {config.upstream.tag}; {len(unmapped)} unmapped",
        blocks,
        start_fields(adopted.start) | {"patches": patches, "skipped": list(source.skipped)},
        next=", then ".join([*steps, "`fork check`"]),
    )


def _upstream(refs: list[Ref]) -> Cell:
    return Cell(" ".join(map(_brief, refs))) if refs else Cell("unmapped", "warn")


def _brief(ref: Ref) -> str:
    word = f"pr:{ref.value}" if ref.kind == "pull" else short(ref.value) or "none"
    return f"watch={word}" if ref.watch else word
