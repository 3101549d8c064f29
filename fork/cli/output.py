"""Sends a command's report where it belongs."""

import json
import os
import sys

import msgspec

from fork.report import terminal
from fork.report.model import Report

SCHEMA = 1


def emit(report: Report, *, as_json: bool) -> None:
    is_for_a_program = as_json or report.document is not None
    if as_json:
        terminal.show(report, sys.stderr)
        sys.stdout.write(_indented(_json(report)) + "\n")
    elif report.document is not None:
        if report.exit:  # the document may be going to a file, where nobody sees why
            terminal.show(report, sys.stderr)
        sys.stdout.write(report.document)
    else:
        terminal.show(report, sys.stdout if report.title else sys.stderr)
    sys.stdout.flush()
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from fork.cli.github import tell_runner

        tell_runner(report, _json(report), sys.stderr if is_for_a_program else sys.stdout)


def _indented(text: str) -> str:
    """Several times as fast as json's own indenting. A lone surrogate leaves it on one line."""
    try:
        return msgspec.json.format(text, indent=2)
    except msgspec.DecodeError:
        return text


def _json(report: Report) -> str:
    document = {} if report.document is None else {"document": report.document}
    text = json.dumps({"schema": SCHEMA, **report.data, **document})
    # A CI runner reads "##[" anywhere in a line as the start of a command.
    return text.replace("##[", "##\\u005b")
