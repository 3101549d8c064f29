"""Inside GitHub Actions, every command also leaves a summary, annotations and step outputs."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import TextIO

from fork.errors import BadInput, Exit
from fork.formats import github
from fork.formats.markdown import PULL_REQUEST_BODY, markdown_within
from fork.formats.report import Report
from fork.git.user.repo import top_folder
from fork.overlay.overlay import find_root
from fork.overlay.transaction import WORK

SUMMARY_BYTES = 1024 * 1024


def tell_runner(report: Report, json_text: str, log: TextIO) -> None:
    """Raises OSError if one of the runner's files cannot be written."""
    in_repository = partial(_in_repository, report.folder)
    log.writelines(f"{line}\n" for line in github.annotations(report, in_repository))
    log.flush()
    code = Exit.UNDETERMINED
    files: dict[str, str] = {}
    outputs = os.environ.get("GITHUB_OUTPUT")
    try:
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            # Earlier commands of this step wrote to the same file.
            used = Path(summary).stat().st_size if Path(summary).exists() else 0
            text = markdown_within(report, SUMMARY_BYTES - used - 1)
            _append(summary, text and f"\n{text}")
        files = _files(report, json_text) if outputs else {}
        code = report.exit
    finally:
        if outputs:  # last, so that `exit-code` is the one that the command ends with
            own = {"exit-code": int(code), "json": json_text}
            _append(outputs, github.outputs(report.data | own | files))


def _files(report: Report, json_text: str) -> dict[str, str]:
    """Files have no limit of size, and their text never passes through an expression."""
    if not (temporary := os.environ.get("RUNNER_TEMP")):
        return {}
    folder = Path(tempfile.mkdtemp(prefix="fork-", dir=temporary))
    json_file, markdown_file = folder / "report.json", folder / "report.md"
    _append(json_file, json_text)
    _append(markdown_file, markdown_within(report, PULL_REQUEST_BODY))
    return {"json-file": str(json_file), "markdown-file": str(markdown_file)}


def _append(file: Path | str, text: str) -> None:
    with Path(file).open("ab") as stream:
        stream.write(text.encode())


def _in_repository(folder: Path | None, file: str) -> str | None:
    try:
        root = folder or find_root(Path.cwd(), config_optional=True)
    except BadInput:
        root = Path.cwd()
    top = top_folder(root) or Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    path = Path(os.path.normpath(root / file))
    if not path.is_relative_to(top) or WORK in path.relative_to(top).parts:
        return None
    return path.relative_to(top).as_posix()
