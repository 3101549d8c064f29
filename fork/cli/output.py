"""Sends a command's report where it belongs."""

import json
import sys

from fork.report import terminal
from fork.report.model import Report

SCHEMA = 1


def emit(report: Report, *, as_json: bool) -> None:
    if as_json:
        document = {} if report.document is None else {"document": report.document}
        text = json.dumps({"schema": SCHEMA, **report.data, **document}, indent=2)
        terminal.show(report, sys.stderr)
        # A CI runner reads "##[" anywhere in a line as the start of a command.
        sys.stdout.write(text.replace("##[", "##\\u005b") + "\n")
    elif report.document is not None:
        sys.stdout.write(report.document)
    else:
        terminal.show(report, sys.stdout if report.title else sys.stderr)
    sys.stdout.flush()
