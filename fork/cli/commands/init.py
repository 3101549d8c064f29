"""The arguments and the report of `fork init`."""

from typing import Annotated, Any

import typer

from fork.cli.options import Offline, folder_context
from fork.formats.report import Notice, Report, Table
from fork.operations.init import NewOverlay, init
from fork.overlay.overlay import EVENTS_FOLDER

Library = Annotated[
    bool,
    typer.Option("--library", help="Upstream is no server: gate on its tests, with no traffic."),
]


def run(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The upstream: a URL or a local clone.")
    ],
    tag: Annotated[str, typer.Argument(metavar="TAG", help="The release tag to pin.")],
    library: Library = False,
    offline: Offline = False,
) -> Report:
    return init_report(init(folder_context(offline), url, tag, library=library))


def files_table(start: NewOverlay) -> Table:
    """The files written, but for patches and events: the report lists the patches anyway."""
    overlay = start.overlay
    patches = {overlay.patch_path(name) for name in overlay.series.entries}
    rows = [(path, "written", purpose) for path, purpose in start.written.items()]
    rows += ((path, "left alone", "it was already there") for path in start.left_alone)
    rows = [row for row in rows if row[0] not in patches]
    if events := [row for row in rows if row[0].startswith(f"{EVENTS_FOLDER}/")]:
        rows = [row for row in rows if row not in events]
        rows.append((f"{EVENTS_FOLDER}/", "written", "an event for each patch"))
    return Table(("file", "result", "what"), rows)


def init_report(start: NewOverlay) -> Report:
    return Report(
        f"Started an overlay on {start.overlay.config.upstream.tag} ({start.commit[:9]})",
        [files_table(start), *start_notices(start)],
        start_fields(start),
        next="`fork add REF --reason TEXT` to backport a fix, or `fork checkout DIR` to write one",
    )


def start_notices(start: NewOverlay) -> list[Notice]:
    if not start.older_workflows:
        return _runner_notices(start)
    message = "wrote no workflows: those in .github/workflows serve one overlay only"
    hint = (
        "for a set that serves all, delete fork*.yml there and .github/actions/forkgate, "
        "then run `fork init` in a spare folder of this repository, and delete that folder"
    )
    return [*_runner_notices(start), Notice("warning", message, hint)]


def _runner_notices(start: NewOverlay) -> list[Notice]:
    if start.runner and start.is_library:
        return [
            Notice("note", f"the gate runs each fix's own tests; it needs {start.runner.needs}")
        ]
    if start.runner:
        hint = "uncomment `gate` in fork.yaml, which has the command"
        return [Notice("note", "upstream's own tests can guard your backports", hint)]
    hint = "fill in `gate.tests` in fork.yaml"
    return [Notice("warning", "found no test runner that forkgate knows", hint)] * start.is_library


def start_fields(start: NewOverlay) -> dict[str, Any]:
    return {
        "tag": start.overlay.config.upstream.tag,
        "commit": start.commit,
        "written": list(start.written),
        "left_alone": start.left_alone,
    }
