"""The options that several commands share, and the Context that a command runs in."""

from pathlib import Path
from typing import Annotated

import typer

from fork.cli.output import Activity
from fork.context import Context
from fork.overlay.overlay import find_root

Offline = Annotated[bool, typer.Option("--offline", help="Use the cached mirror; fetch nothing.")]
All = Annotated[bool, typer.Option("--all", help="Do so for every overlay below this folder.")]
_PATCH = typer.Argument(metavar="PATCH", help="A patch's file name, or a unique prefix.")
PatchName = Annotated[str, _PATCH]
OptionalPatch = Annotated[str | None, _PATCH]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ledger.")]

Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="How many arms to work on at once.")]
ControlDockerfile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Build control arms from this, not the stored Dockerfile."),
]


def overlay_context(offline: bool = False, *, config_optional: bool = False) -> Context:
    """For the overlay at or above the working directory."""
    return Context(find_root(Path.cwd(), config_optional=config_optional), offline, Activity())


def folder_context(offline: bool) -> Context:
    """For a command that needs no overlay yet."""
    return Context(Path.cwd(), offline, Activity())
