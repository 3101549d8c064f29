"""What is wrong with the gate's configuration, as far as can be told without running it."""

import pkgutil
import re
from collections.abc import Iterator

from fork.errors import BadInput
from fork.gate.config.probes import ready_probe
from fork.gate.config.workarounds import workaround_problems
from fork.history.tag_names import read_tag
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import TESTS_PREFIX
from fork.overlay.config.model import Gate, LaunchByPin, LogRules
from fork.overlay.config.probes import Probe
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.overlay import Overlay
from fork.overlay.series import find_name, matches


def problems(overlay: Overlay, ledger: Ledger) -> list[BadInput]:
    """All that `fork check` reports."""
    gate = overlay.config.gate
    if gate is None:
        return []
    found = obstacles(overlay, ledger, gate, gate.runtime)
    return found or list(_probe_problems(overlay, ledger, gate))


def obstacles(overlay: Overlay, ledger: Ledger, gate: Gate, runtime: str) -> list[BadInput]:
    """The problems that keep the gate from starting."""
    of_runtime = pkgutil.resolve_name(RUNTIMES[runtime].location).problems
    found = [
        *_name_problems(overlay, ledger, gate),
        *_until_problems(overlay, gate),
        *_mode_problems(overlay, gate),
        *_hook_problems(overlay, gate, runtime),
        *_compose_problems(overlay, gate, runtime),
        *workaround_problems(overlay, gate),
        *of_runtime(overlay, gate),
    ]
    return list({str(error): error for error in found}.values())


def patch_named(text: str, overlay: Overlay, removed: list[str]) -> str:
    """A prefix means a patch of the series before one that has left it."""
    if text in removed or not matches(text, overlay.inventory):
        among = [*overlay.inventory, *removed]
        return find_name(text, among, among="the series or the ledger")
    return find_name(text, overlay.inventory)


def guarded_by(probe: Probe, overlay: Overlay, ledger: Ledger) -> list[str] | None:
    """The full names of its patches; None if all were dropped, so that it no longer runs."""
    removals = ledger.removed_patches()
    guarded = [patch_named(text, overlay, list(removals)) for text in probe.guarded]
    kept = [n for n in guarded if n not in removals or removals[n].kind != "dropped"]
    return None if guarded and not kept else list(dict.fromkeys(kept))


def _name_problems(overlay: Overlay, ledger: Ledger, gate: Gate) -> Iterator[BadInput]:
    error, removed = overlay.config_file.error, list(ledger.removed_patches())
    names_used: list[tuple[str, tuple[str | int, ...]]] = []
    probes = gate.all_probes
    for index, probe in enumerate(probes):
        where = ("gate", "probes", index)
        names_used += [(text, (*where, "guards")) for text in probe.guarded]
        if any(other.name == probe.name for other in probes[:index]):
            yield error(f"two probes are named {probe.name}", *where, hint="rename one of them")
        if probe.profile is not None and probe.profile not in gate.profiles:
            hint = f"the profiles are: {', '.join(gate.profiles) or 'none yet'}"
            yield error(f"there is no profile '{probe.profile}'", *where, "profile", hint=hint)
    for text, reason in gate.waivers.items():
        names_used.append((text, ("gate", "waivers", text)))
        if reason.strip() in ("", "~", "null"):
            hint = "say why the patch cannot have a probe"
            yield error(f"the waiver of {text} has no reason", "gate", "waivers", text, hint=hint)
    for text, place in names_used:
        try:
            patch_named(text, overlay, removed)
        except BadInput as unknown:
            yield error(unknown.message, *place, hint=unknown.hint)
    for name, profile in gate.profiles.items():
        is_unused = all(probe.profile != name for probe in probes)
        if is_unused and (profile.advisory or profile.log != LogRules()):
            loss = "it is never started" if profile.advisory else "its `log` is never checked"
            problem = f"no probe uses the profile '{name}', so {loss}"
            yield error(problem, "gate", "profiles", name, hint=f"give a probe `profile: {name}`")


def _mode_problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
    error = overlay.config_file.error
    if gate.incremental and not (RUNTIMES[gate.runtime].takes_incremental and gate.build):
        hint = "give the gate `runtime: process` and `build`; Docker has its own cache"
        yield error("`incremental` has no build to speed up", "gate", "incremental", hint=hint)
    for index, probe in enumerate(gate.probes):
        where = ("gate", "probes", index)
        if probe.name.startswith(TESTS_PREFIX):
            problem = f"names that begin with {TESTS_PREFIX} are for upstream's tests"
            yield error(problem, *where, hint="rename the probe")
        if not gate.server and (
            not probe.command or re.search(r"{(url|port)}", str(probe.command))
        ):
            hint = "make it a `command` without {url} and {port}, or take out `server: false`"
            yield error(f"{probe.name} needs a server, and there is none", *where, hint=hint)


def _hook_problems(overlay: Overlay, gate: Gate, runtime: str) -> Iterator[BadInput]:
    lacking = "url|port|tree" if RUNTIMES[runtime].makes_images else "url|port"
    for where, holder in _holders(gate).items():
        older = {(*where, "until", tag): keys for tag, keys in holder.until.items()}
        for place, keys in {where: holder, **older}.items():
            for key, words in (("before", keys.before), ("after", keys.after)):
                if found := re.search(rf"(?<!\$){{({lacking})}}", " ".join(words or ())):
                    problem = f"`{key}` runs on this machine while no server does: no {found[0]}"
                    hint = "to talk to the server, use a `command` probe"
                    yield overlay.config_file.error(problem, *place, key, hint=hint)


def _compose_problems(overlay: Overlay, gate: Gate, runtime: str) -> Iterator[BadInput]:
    """The docker runtime checks the stack itself."""
    error = overlay.config_file.error
    if gate.compose and not RUNTIMES[runtime].makes_images:
        hint = "use the docker runtime, or start and stop the services with `before` and `after`"
        yield error("`compose` needs a Docker engine", "gate", "compose", hint=hint)
    if gate.compose and not gate.server:
        hint = "start and stop what the tests need with `before` and `after`"
        yield error(
            "`compose` starts a server, and there is no server", "gate", "compose", hint=hint
        )


def _holders(gate: Gate) -> dict[tuple[str, ...], LaunchByPin]:
    return {("gate",): gate, **{("gate", "profiles", n): p for n, p in gate.profiles.items()}}


def _until_problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
    error, pin = overlay.config_file.error, overlay.config.upstream.tag
    for where, holder in _holders(gate).items():
        for tag, keys in holder.until.items():
            if read_tag(pin) and not read_tag(tag):
                hint = f"name the last release that needs these keys, as in `until: {{{pin}: ...}}`"
                yield error(f"'{tag}' is not a release's tag", *where, "until", tag, hint=hint)
            if keys.build and holder is not gate:
                problem, hint = "profiles share one build", "move `build` to the gate's `until`"
                yield error(problem, *where, "until", tag, "build", hint=hint)


def _probe_problems(overlay: Overlay, ledger: Ledger, gate: Gate) -> Iterator[BadInput]:
    for index, probe in enumerate(gate.probes):
        if (guarded := guarded_by(probe, overlay, ledger)) is None:
            continue
        try:
            if ready_probe(overlay, gate, index, guarded).is_boot_only and guarded:
                problem = f"{probe.name} only asks for `ready.path`, so it guards nothing"
                hint = "send a request that reaches the bug: a crash can move past the boot"
                yield overlay.config_file.error(problem, "gate", "probes", index, hint=hint)
        except BadInput as error:
            yield error
