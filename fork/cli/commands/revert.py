"""`fork revert`: the arguments and the report of `fork apply`, the other way round."""

from fork.cli.commands.apply import Folder, Root, Without, apply_report
from fork.cli.options import overlay_context
from fork.formats.report import Report
from fork.operations.apply import apply_to_folder


def run(folder: Folder, without: Without = None, root: Root = None) -> Report:
    context = overlay_context(config_optional=True)
    change = apply_to_folder(context, folder, skip=without or (), reverse=True, root=root)
    return apply_report(change, folder, root, reverse=True)
