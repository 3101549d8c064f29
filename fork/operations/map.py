"""`fork map`: sets a patch's line in upstream.map, and looks each ref up."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Refused, Undetermined
from fork.history.refs.resolve import Resolved, resolve_all
from fork.overlay.overlay import Overlay
from fork.overlay.security_ids import declared_ids
from fork.overlay.series import find_name
from fork.overlay.upstream_map import Ref, parse_words
from fork.series.own_changes.mapped_commits import stray_refs
from fork.series.patches import patches_of
from fork.series.publish import publish


class Mapped(NamedTuple):
    patch: str
    file: str
    before: list[Ref]
    refs: list[Ref]
    fixes: list[str]
    found: dict[Ref, Resolved | Undetermined]  # lacks `none`
    is_retiring: bool
    strays: list[Refused]  # of the refs that share nothing with the patch


def map_patch(context: Context, patch: str, words: Sequence[str]) -> Mapped:
    """A ref that cannot be found is still written: it may be pushed later, and it reads as
    `unknown` until then, which retires nothing."""
    given, fixes = parse_words(words)
    refs = list(dict.fromkeys(given))
    with context.editing() as context:
        overlay = context.overlay
        if (name := find_name(patch, overlay.inventory)) in overlay.config.workarounds:
            problem, hint = f"{name} is a workaround", "edit its `until` instead"
            raise overlay.config_file.error(problem, "workarounds", name, "until", hint=hint)
        before = overlay.map.refs(name)
        refs = refs or before  # `fixes=` alone adds to the line
        overlay.map.set(name, refs)
        overlay.map.add_fixes(name, fixes if before else [*fixes, *_ids_in_header(overlay, name)])
        found, strays = _look_up(context, name, [r for r in refs if r.kind != "none"])
        publish(overlay)
    is_retiring = overlay.series.entries[name].retiring
    fixes = overlay.map.fixes(name)
    return Mapped(name, overlay.map.label, before, refs, fixes, found, is_retiring, strays)


def _ids_in_header(overlay: Overlay, name: str) -> list[str]:
    """The security ids in a patch's header, which `adopt` could not write while it was unmapped."""
    with suppress(BadInput):
        [patch] = patches_of(overlay, [overlay.series.entries[name]])
        return declared_ids(patch.subject, patch.header)
    return []


def _look_up(
    context: Context, name: str, refs: list[Ref]
) -> tuple[dict[Ref, Resolved | Undetermined], list[Refused]]:
    if not refs:
        return {}, []
    try:
        overlay, repository = context.overlay, context.upstream
        found = resolve_all(repository, refs)
        fixes = [fix for fix in found.values() if isinstance(fix, Resolved) and not fix.ref.watch]
        mapped = []
        with suppress(BadInput):  # a patch may be mapped before its file is in order
            [patch] = patches_of(overlay, [overlay.series.entries[name]])
            mapped = [(patch, fix) for fix in fixes]
        return found, [complaint for _, complaint in stray_refs(overlay, repository, mapped)]
    except Undetermined as error:
        return dict.fromkeys(refs, error), []
