"""The arguments and the report of `fork ledger`."""

import json
from collections.abc import Collection, Iterator
from typing import Annotated, Any, Literal

import typer
from msgspec.structs import asdict

from fork.cli.main import load
from fork.cli.options import overlay_context
from fork.errors import BadInput
from fork.formats import events, markdown
from fork.formats.events import evidence, outcome, summary, toned, when
from fork.formats.fork_md import origin, patch_table, state_label
from fork.formats.in_toto import statement
from fork.formats.report import Block, Cell, Report, Table, count, error_notice, error_report
from fork.ledger.events import Event
from fork.ledger.patch_log import BadNews, LedgerView, PatchLog
from fork.operations.ledger import read_ledger
from fork.series.publish import update_page

Which = Annotated[
    str | None,
    typer.Argument(
        metavar="[PATCH]", help="A patch's name or prefix, or its pull request or commit."
    ),
]
LedgerFormat = Annotated[
    Literal["text", "markdown", "html", "in-toto"],
    typer.Option("--format", help="Print a document; in-toto is the newest receipt."),
]
ReceiptId = Annotated[
    str | None, typer.Option(metavar="ID", help="With --format in-toto: an earlier receipt.")
]
Update = Annotated[bool, typer.Option("--update", help="Rewrite the marked section of FORK.md.")]


def run(
    patch: Which = None,
    form: LedgerFormat = "text",
    receipt: ReceiptId = None,
    update: Update = False,
) -> Report:
    if patch is not None and (update or form == "in-toto"):
        option = "--update" if update else "--format in-toto"
        raise BadInput(f"{option} is for the whole overlay", hint=f"leave out '{patch}'")
    if update and form not in ("text", "markdown"):
        raise BadInput("--update writes only FORK.md", hint="leave out --format")
    if receipt is not None and form != "in-toto":
        raise BadInput("--receipt chooses what to attest", hint="add --format in-toto")
    context = overlay_context()
    if update:
        return headed(update_report(update_page(context)), read_ledger(context).news)
    if form == "in-toto":
        return headed(
            attestation_report(statement(context.root, receipt)), read_ledger(context).news
        )
    return ledger_report(read_ledger(context, patch), form)


def ledger_report(view: LedgerView, form: str) -> Report:
    report = _all_events(view) if view.is_whole else _patch_logs(view)
    report.blocks += map(error_notice, view.damage)
    asked = () if view.is_whole else {log.name for log in view.logs}
    report.data = {
        "events": [_event_fields(event, asked) for event in view.events],
        "patches": [
            {
                "name": log.name,
                "state": log.state,
                "refs": log.refs,
                "regressed": log.regression is not None,
            }
            for log in view.logs
        ],
        "failed_gate": gate.id if (gate := view.news.failed_gate) else None,
    }
    if view.damage:
        failed = error_report(view.damage[0])
        report.exit, report.data = failed.exit, report.data | failed.data
    if form == "html":
        report.document = load("ledger --format html").ledger_page(view)
    elif form == "markdown":
        patches = [patch_table(view.logs, view.tag)] if view.is_whole else []
        whole = Report(report.title, [*patches, *report.blocks])
        report.document = markdown.render(headed(whole, view.news))
    return headed(report, view.news)


def headed(report: Report, news: BadNews) -> Report:
    """Bad news comes first."""
    report.blocks[:0] = events.notices(news)
    return report


def attestation_report(statement: dict[str, Any]) -> Report:
    title = f"Attestation of {statement['predicate']['event']}"
    return Report(
        title,
        data={"statement": statement},
        document=json.dumps(statement, indent=2).replace("##[", "##\\u005b") + "\n",
    )


def update_report(changed: bool) -> Report:
    title = "Updated FORK.md" if changed else "FORK.md is current"
    return Report(title, data={"updated": changed})


def _all_events(view: LedgerView) -> Report:
    if not view.events:
        return Report("The ledger has no events yet", next="`fork add` or `fork bump` makes one")
    rows = [
        (when(event), event.tag, toned(event.kind), event.patch or "", summary(event))
        for event in view.events
    ]
    return Report(
        f"Ledger at {view.tag}: {count(len(rows), 'event')}",
        [Table(("time (UTC)", "tag", "event", "patch", "what"), rows)],
        next="`fork ledger PATCH` tells one patch's life" if view.logs else None,
    )


def _patch_logs(view: LedgerView) -> Report:
    if len(view.logs) == 1:
        log = view.logs[0]
        return Report(_headline(log, view.tag), _log_blocks(log))
    blocks = [b for log in view.logs for b in (_headline(log, view.tag), *_log_blocks(log))]
    return Report(f"{count(len(view.logs), 'patch')} from this change", blocks)


def _headline(log: PatchLog, pin: str) -> str:
    if log.state == "unlisted":
        return f"{log.name}: no longer in the series, and no event says why"
    return f"{log.name}: {state_label(log)}" + ("" if log.removal else f" at {pin}")


def _log_blocks(log: PatchLog) -> list[Block]:
    source = f"upstream: {origin(log)}"
    if not log.events:
        return [source, "No event speaks of it yet."]
    return [source, Table(("time (UTC)", "tag", "event", "result", "why"), list(_rows(log)))]


def _rows(log: PatchLog) -> Iterator[tuple[str | Cell, ...]]:
    for event, entry in log.events:
        first, *rest = evidence(event, entry) or [summary(event)]
        result = outcome(event, entry)
        shown = "" if result == event.kind else toned(result)
        yield when(event), event.tag, toned(event.kind), shown, first
        yield from (("", "", "", "", line) for line in rest)


def _event_fields(event: Event, asked: Collection[str]) -> dict[str, Any]:
    entries = [m for m in event.patches if m.name in asked] if asked else event.patches
    own = entries[0] if entries and (event.patch or asked) else None
    return {
        "id": event.id,
        "kind": event.kind,
        "patch": event.patch or (own and own.name),
        "tag": event.tag,
        "commit": event.commit,
        "time": event.time,
        "reason": event.reason or (own and own.reason),
        "history": own and own.history,
        "verdict": own and own.verdict,
        "artifact": event.artifact,
        "undoes": event.undoes,
        "patches": list(map(asdict, entries)),
    }
