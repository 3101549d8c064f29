"""`fork schema`."""

from typing import TYPE_CHECKING

from fork.cli.app import command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("schema", "Start")
def schema() -> "Report":
    """Print the JSON Schema of fork.yaml, for your editor."""
    import json

    from fork.formats.report import Report
    from fork.overlay.config.model import config_schema

    return Report("The schema of fork.yaml", document=json.dumps(config_schema(), indent=2) + "\n")
