"""`fork init`: the files that an overlay starts with."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fork.context import Context, find_tag
from fork.errors import BadInput
from fork.git.repository import Repository
from fork.git.runner import without_credentials
from fork.git.upstream import open_upstream
from fork.git.user.repo import top_folder
from fork.operations.init.existing import OwnDockerfile, find_dockerfile, find_page
from fork.operations.init.workflows import (
    Files,
    installed_from,
    render,
    single_overlay_workflows,
    workflow_files,
    write_new,
)
from fork.overlay.config.model import Paths, Pin
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER, Overlay, write_lock
from fork.overlay.textfile import TextFile
from fork.overlay.transaction import is_unfinished
from fork.series.guards.runners import UNKNOWN, SuiteRunner, find_runner, yaml_list
from fork.series.publish import publish

_OUR_DOCKERFILE = OwnDockerfile("Dockerfile", pin=Pin("Dockerfile", "ARG BASE_TAG={tag}"))
_SERIES, _MAP = "the patches, in apply order", "each patch's upstream commits"


@dataclass
class NewOverlay:
    """An overlay that exists only in memory until the end of `starting`."""

    overlay: Overlay
    repository: Repository
    commit: str
    runner: SuiteRunner | None
    is_library: bool
    written: dict[str, str] = field(default_factory=dict)  # each path, and what it is for
    left_alone: list[str] = field(default_factory=list)
    older_workflows: list[str] = field(default_factory=list)  # they do not serve this overlay


def init(context: Context, url: str, tag: str, *, library: bool = False) -> NewOverlay:
    """`context.root` is where the overlay will be."""
    with starting(context, url, tag, Paths(), library=library) as start:
        return start


@contextmanager
def starting(
    context: Context,
    url: str,
    tag: str,
    paths: Paths,
    brought: Mapping[str, bytes] = {},
    *,
    library: bool = False,
) -> Iterator[NewOverlay]:
    """Holds the write lock, and publishes at the end. `brought` files stand in for the starting
    ones. A file that is already there is never replaced."""
    root, progress = context.root, context.progress
    repository = open_upstream(url, relative_to=root, offline=context.offline, progress=progress)
    commit = find_tag(repository, tag)
    with write_lock(root, progress):
        if (root / CONFIG_NAME).exists():
            hint = "this is an overlay already; `fork bump TAG` moves its pin"
            raise BadInput("already exists", hint=hint, file=CONFIG_NAME)
        runner = find_runner(repository, commit)
        gate = _gate_values(runner, library)
        theirs = find_dockerfile(root, paths.patches, tag, repository.list_tree(commit))
        values = gate | {"dockerfile": theirs or (None if library else _OUR_DOCKERFILE)}
        files = _files(root, without_credentials(url), tag, commit, paths, values)
        for name, path in (("Dockerfile", theirs and theirs.path), ("FORK.md", find_page(root))):
            files[path or name] = files.pop(name)  # so it is left alone
        if not values["dockerfile"]:
            del files["Dockerfile"]
        workflows, older = _workflows(root)
        files |= workflows
        files |= {path: (data, "") for path, data in brought.items()}
        if any(path.startswith(f"{paths.patches}/") for path in brought):
            files.pop(f"{paths.patches}/.gitkeep", None)
        new = {path: made for path, made in files.items() if not (root / path).exists()}
        above = {path: data for path, (data, _) in new.items() if path.startswith("../")}
        overlay = Overlay(root, {path: new[path][0] for path in new if path not in above})
        written = {path: purpose for path, (_, purpose) in new.items() if purpose}
        _keep_bytes_exact(overlay, written)
        left_alone = [path for path in files if path not in new]
        yield NewOverlay(overlay, repository, commit, runner, library, written, left_alone, older)
        for path in _publish(overlay, above):
            is_event = path.startswith(f"{EVENTS_FOLDER}/")
            left_alone[:] = [each for each in left_alone if each != path]
            written.setdefault(path, "for the ledger" if is_event else _purpose(path, paths))


def _purpose(path: str, paths: Paths) -> str:
    known = {paths.series: _SERIES, paths.map: _MAP, "FORK.md": "its table of patches"}
    return known.get(path, "keeps the folder in git" if path.endswith(".gitkeep") else "a patch")


def _publish(overlay: Overlay, above: Mapping[str, bytes]) -> list[str]:
    """The overlay goes last: until it is there, a killed command can be run again."""
    try:
        for path, data in above.items():
            write_new(overlay.root / path, data)
        return publish(overlay)
    except BaseException:
        if not (is_unfinished(overlay.root) or (overlay.root / CONFIG_NAME).exists()):
            for path in above:
                (overlay.root / path).unlink(missing_ok=True)
        raise


def _workflows(root: Path) -> tuple[Files, list[str]]:
    """GitHub reads them only at the top of the repository, which may be above the overlay.
    Beside older ones, which are returned, a new set would bump an overlay twice."""
    top = top_folder(root.resolve()) or root.resolve()
    up = "../" * len(root.resolve().relative_to(top).parts)
    if older := single_overlay_workflows(top):
        return {}, [up + path for path in older]
    return {up + path: made for path, made in workflow_files(installed_from()).items()}, []


def _gate_values(runner: SuiteRunner | None, library: bool) -> dict[str, object]:
    """For fork.yaml's template. `library` is never guessed: it lifts the need for traffic."""
    return {
        "library": library,
        "has_runner": runner is not None,
        "tests": (runner or UNKNOWN).yaml,
        "build": yaml_list(runner.build) if runner and runner.build else "",
        "include": yaml_list(runner.sources) if runner and runner.sources else "",
    }


def _files(
    root: Path, url: str, tag: str, commit: str, paths: Paths, more: dict[str, object]
) -> Files:
    project = re.sub(r"[^a-z0-9]+", "-", Path(url.removesuffix(".git")).name.lower()).strip("-")
    values: dict[str, object] = {
        "url": url,
        "tag": tag,
        "commit": commit,
        "paths": paths,
        "usual_paths": paths == Paths(),
        "project": project or "upstream",
        **more,
    }
    pages = {  # each file's template in fork/templates, and what it is for
        CONFIG_NAME: ("fork.yaml.j2", "the upstream, the pin, the image and the gate"),
        paths.series: ("series.j2", _SERIES),
        paths.map: ("upstream.map.j2", _MAP),
        "Dockerfile": ("Dockerfile.j2", "the candidate image; set BASE_IMAGE and PATCH_DIR in it"),
        "FORK.md": ("FORK.md.j2", "the fork's own page"),
    }
    files = {
        path: (render(template, values), purpose) for path, (template, purpose) in pages.items()
    }
    if not any((root / paths.patches).glob("*")):
        files[f"{paths.patches}/.gitkeep"] = b"", ""
    return files


def _keep_bytes_exact(overlay: Overlay, written: dict[str, str]) -> None:
    """A checkout that converts line ends would break patches, and the digests in receipts."""
    before = overlay.read(".gitattributes")
    text = TextFile(before or b"", ".gitattributes")
    for folder in (overlay.paths.patches, "ledger"):
        if (rule := f"/{folder}/** -text") not in text.lines:
            text.insert(len(text.lines), rule)
    if text.render() != before:
        overlay.write(".gitattributes", text.render())
        written[".gitattributes"] = "keeps git from converting line ends in patches and the ledger"
