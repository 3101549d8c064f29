"""The files under fork/templates, and among them a repository's GitHub workflows."""

import json
import re
from functools import cache
from importlib import metadata
from pathlib import Path

import jinja2

from fork import __version__
from fork.git.runner import without_credentials
from fork.operations.overlays import BUMP_BRANCH
from fork.overlay.config.file import yaml_text

_ACTION_FOLDER = ".github/actions/forkgate"
_WORKFLOWS = {
    "check": "runs `fork check` on every pull request",
    "watch": "opens a pull request for each release, and audits the series",
    "gate": "gates that pull request, then retires what may go",
    "promote": "publishes the image that passed, when a person asks",
}
PINNED = {
    "cache": "actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5",
    "checkout": "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "download": "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "upload": "actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0",
}
_OUTPUTS = {
    "json": "What `--json` would print, on one line. Empty above 120 kB.",
    "json-file": "A file that holds the same, at any size.",
    "markdown-file": "A file that holds the report as Markdown, short enough for a pull request.",
    "tag": "The tag that the command judged.",
    "pin": "The pinned tag, from `status`, `bump` and `releases`.",
    "latest": "From `releases`, the newest tag above the pin, if there is one.",
    "history": "From `contains`, the state of the fix.",
    "passed": "From `gate`, `true` if it exits 0.",
    "candidate_passed": "From `gate`, `true` if the candidate passed every probe.",
    "artifact": "From `gate`, the image or tree that was judged.",
}


def render(name: str, values: dict[str, object]) -> bytes:
    # As globals, so that imported macros see them too.
    template = _environment().overlay(cache_size=0).get_template(name, globals=values)
    return template.render().encode(errors="surrogateescape")


@cache
def _environment() -> jinja2.Environment:
    # Delimiters that no workflow expression uses. A shell's here-documents are out, though.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fork"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        keep_trailing_newline=True,
        trim_blocks=True,
        # A macro's last line ends where the line that calls it does.
        finalize=lambda value: str(value).removesuffix("\n"),
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["yaml"] = yaml_text
    environment.globals["version"] = __version__
    return environment


Files = dict[str, tuple[bytes, str]]  # each path's contents, and what it is for


def workflow_files(source: str, *, is_home: bool = False) -> Files:
    """By path from the repository's top. One set serves all of its overlays.

    `source` is what pip installs. `is_home` gives the files of forkgate's own repository.
    """
    action_file = "action.yml" if is_home else f"{_ACTION_FOLDER}/action.yml"
    values: dict[str, object] = {
        "bump_branch": BUMP_BRANCH,
        # zizmor would have `$/` in place of `./`, which actionlint refuses.
        "action": f"./{'' if is_home else _ACTION_FOLDER} # zizmor: ignore[self-repository]",
        "action_file": action_file,
        "is_home": is_home,
        "source": source,
        "pinned": PINNED,
        "outputs": _OUTPUTS,
    }
    files = {
        f".github/workflows/fork-{name}.yml": (render(f"github/{name}.yml.j2", values), purpose)
        for name, purpose in _WORKFLOWS.items()
    }
    purpose = "installs and runs forkgate in those" + ("" if source else "; fill in `source`")
    return files | {action_file: (render("github/action.yml.j2", values), purpose)}


def single_overlay_workflows(top: Path) -> list[str]:
    """Those from before one set served all: each names its overlay in its own `env`."""
    return [
        file.relative_to(top).as_posix()
        for file in sorted(top.glob(".github/workflows/fork*.yml"))
        if file.is_file() and re.search(rb"(?m)^  FORK_OVERLAY:", file.read_bytes())
    ]


def installed_from() -> str:
    """What would make pip install this very forkgate on a runner; empty if it came from a disk."""
    try:
        origin = json.loads(metadata.distribution("forkgate").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return ""
    url = without_credentials(origin.get("url", ""))
    if not url.startswith("https://"):
        return ""
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else url


def write_new(path: Path, data: bytes) -> None:
    """For a file above the overlay, which its transaction cannot reach. Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_bytes(data)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
