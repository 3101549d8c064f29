"""What a receipt is bound to, and how an overlay has moved away from that."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from fork.gate import inputs, named_files
from fork.gate.setup import GateConfig
from fork.ledger.events import StoredPatch
from fork.ledger.ledger import digest_of
from fork.ledger.receipts import Binding, digest
from fork.overlay.series import SeriesEntry


def binding_of(setup: GateConfig, commit: str) -> Binding:
    overlay, config = setup.overlay, setup.overlay.config

    def stored(entries: Iterable[SeriesEntry]) -> list[StoredPatch]:
        return [
            StoredPatch(name, digest_of(overlay.patch_bytes(name)), strip, reverse)
            for name, strip, reverse, *_ in entries
        ]

    dockerfile = overlay.read(setup.dockerfile or "Dockerfile")
    files = named_files.of_dockerfile(overlay, dockerfile or b"")
    files |= {path: digest_of(data) for path, data in setup.build_files().items()}
    if dockerfile is not None:
        files[setup.dockerfile or "Dockerfile"] = digest_of(dockerfile)
    if (ignored := overlay.read(".dockerignore")) is not None:
        files[".dockerignore"] = digest_of(ignored)
    # Probes are bound one by one, so that dropping a patch can stop its probe and void nothing.
    rest = replace(setup.gate, probes=[], waivers={})
    return Binding(
        commit=commit,
        runtime=setup.runtime,
        carried=stored(overlay.series.carried),
        proposed=stored(overlay.series.retiring),
        files=files,
        settings=digest(config.upstream.tag, config.image, rest),
        probes={check.name: digest(check.digest, check.probe.guarded) for check in setup.checks},
        waivers=setup.waivers,
        scripts=inputs.scripts_digest(setup),
    )


def changes(
    then: Binding, now: Binding, *, departed: Collection[str], configured: Collection[str]
) -> list[str]:
    """`departed` are the patches that left on the record; `configured`, all probes' names."""
    found = list(_series_changes(then, now, departed))
    if then.commit != now.commit:
        return [f"the pin was {then.commit[:9]}, and is now {now.commit[:9]}"]
    if then.runtime != now.runtime:
        found.append(f"it ran on the {then.runtime} runtime, and fork.yaml names {now.runtime}")
    paths = sorted(then.files.keys() | now.files.keys())
    found += [f"{path} changed" for path in paths if then.files.get(path) != now.files.get(path)]
    if then.settings != now.settings:
        return [*found, "the settings of `gate` or `image` changed"]
    for name, value in now.probes.items():
        if name not in then.probes:
            found.append(f"the probe {name} is new")
        elif then.probes[name] != value:
            found.append(f"the probe {name}, or a file that it or its launch names, changed")
    found += [f"the probe {name} was removed" for name in then.probes if name not in configured]
    if not found and None not in (then.scripts, now.scripts) and then.scripts != now.scripts:
        found.append("a script in the overlay, which a probe or a server could run, changed")
    new_waivers = (name for name, why in now.waivers.items() if then.waivers.get(name) != why)
    return found + [f"the waiver of {name} is new or changed" for name in new_waivers]


def _series_changes(then: Binding, now: Binding, departed: Collection[str]) -> Iterator[str]:
    before = {patch.name: patch for patch in (*then.carried, *then.proposed)}
    after = {patch.name: patch for patch in (*now.carried, *now.proposed)}
    was_carried = [patch.name for patch in then.carried]
    is_carried = [patch.name for patch in now.carried]
    for name in before | after:
        if name not in after:
            if name in was_carried or name not in departed:
                yield f"{name} left the series"
        elif name not in before:
            yield f"{name} joined the series"
        elif (name in was_carried) != (name in is_carried):
            yield f"{name} is now {'carried' if name in is_carried else 'proposed'}"
        elif before[name] != after[name]:
            yield f"{name} changed"
    if was_carried != is_carried and sorted(was_carried) == sorted(is_carried):
        yield "the carried patches are in another order"
