"""The arguments and the report of `fork schema`."""

import json

from fork.formats.report import Report
from fork.overlay.config.model import config_schema


def run() -> Report:
    return Report("The schema of fork.yaml", document=json.dumps(config_schema(), indent=2) + "\n")
