"""The arguments and the report of `fork refresh`."""

from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, resumable
from fork.cli.wording import outcome_blocks, outcome_fields
from fork.formats.report import Notice, Report, count
from fork.operations.refresh import refresh

_Fuzz = Annotated[
    bool,
    typer.Option("--fuzz", help="Take a hunk with stale context where GNU patch would put it."),
]


@resumable("refresh")
def run(fuzz: _Fuzz = False, resume: Continue = False, offline: Offline = False) -> Report:
    tag, carried, fuzzed = refresh(overlay_context(offline), fuzz=fuzz, resume=resume)
    rewritten = sum(outcome.how != "unchanged" for outcome in carried.outcomes)
    blocks = outcome_blocks(carried)
    if lines := [
        f"{name}: hunk {hunk.hunk} went to {hunk.path}:{hunk.line}, with fuzz {hunk.fuzz}"
        for name, hunks in fuzzed.items()
        for hunk in hunks
    ]:
        message = f"placed {count(len(lines), 'hunk')} with fuzz"
        blocks.append(Notice("warning", message, "check each place in the diff", details=lines))
    patches = [
        fields | {"fuzzed": [hunk._asdict() for hunk in fuzzed[fields["name"]]]}
        for fields in outcome_fields(carried)
    ]
    return Report(
        f"Refreshed on {tag}: {rewritten} of {count(len(carried.outcomes), 'patch')} rewritten",
        blocks,
        {"tag": tag, "patches": patches},
        next="review the diff, and commit it" if rewritten else None,
    )
