"""`fork releases`: upstream's newer tags, and what a bump to each would do."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Undetermined
from fork.git.repository import Repository
from fork.history.tag_names import TagName, is_on_track, read_tag
from fork.operations.status import status
from fork.overlay.overlay import Overlay
from fork.series.bump_plan import BumpPlan, off_track


class NewerTags(NamedTuple):
    """Tags whose version is above the pin's, lowest first."""

    chosen: list[str]
    prereleases: list[str]  # chosen or not
    other_shapes: list[str]
    off_track: list[str]


class Releases(NamedTuple):
    pin: str
    track: str | None
    newer: NewerTags
    plans: list[BumpPlan]  # for the newest of the chosen tags


def releases(
    context: Context, *, pattern: str | None = None, pre: bool = False, limit: int | None = None
) -> Releases:
    overlay, repository, commit = context.overlay, context.upstream, context.pin
    track = overlay.config.upstream.track
    # With a mistyped track, no release would ever be newer, and the watch would stay silent.
    for problem in off_track(overlay, overlay.config.upstream.tag):
        raise BadInput(problem.message, hint=problem.hint, file=problem.file, line=problem.line)
    tags = _tags_beyond(repository, commit)
    pin = _pinned_version(overlay, repository, commit)
    # 38 follows 37.1 where 37 was a release; elsewhere a bare v2 is a tag that floats.
    if (major := f"{pin.prefix}{pin.numbers[0]}") in repository.tags and major not in tags:
        pin = pin._replace(separator="")
    newer = newer_tags(tags, pin, pattern, pre=pre, track=track)
    if pattern and not any(fnmatchcase(tag, pattern) for tag in repository.tags):
        hint = "give a pattern as for `git tag --list`, such as 'v1.*'"
        raise BadInput(f"no tag of {repository.url} matches '{pattern}'", hint=hint)
    if repository.is_shallow and not newer.chosen:
        hint = "run `git fetch --unshallow --tags` in it"
        raise Undetermined(f"{repository.url} is shallow, so it may lack newer tags", hint=hint)
    plans = []
    for tag in newer.chosen[-limit if limit else 0 :]:
        with context.progress(f"judging the series on {tag}"):
            plans.append(status(context, tag))
    return Releases(overlay.config.upstream.tag, track, newer, plans)


def newer_tags(
    tags: Iterable[str], pin: TagName, pattern: str | None, *, pre: bool, track: str | None = None
) -> NewerTags:
    names = {tag: name for tag in tags if (name := read_tag(tag)) and name.order > pin.order}
    newer = NewerTags([], [], [], [])
    for tag, name in sorted(names.items(), key=lambda pair: (pair[1].order, pair[0])):
        if pattern and not fnmatchcase(tag, pattern):
            continue
        if not is_on_track(tag, track):
            newer.off_track.append(tag)
            continue
        if not pattern and not name.is_shaped_like(pin):
            newer.other_shapes.append(tag)
            continue
        # A word that the pin lacks, as in v2.0-experimental, may mean anything.
        is_early = name.is_prerelease or bool(set(name.flavour) - set(pin.flavour))
        is_early |= name.is_early_build(pin, names.values())
        if is_early:
            newer.prereleases.append(tag)
        if pre or not is_early:
            newer.chosen.append(tag)
    return newer


def _tags_beyond(repository: Repository, pin: str) -> list[str]:
    """A tag in the pin's own past is not newer, whatever its number: upstream renumbered."""
    query = ("for-each-ref", f"--merged={pin}", "--format=%(refname)", "refs/tags")
    merged = repository.run_on_refs(*query).stdout.decode(errors="surrogateescape").split("\n")
    past = {repository.refs.get(name) for name in merged} - {pin}
    commits = repository.find_commits(set(repository.tags.values()) - {pin, *past})
    return [tag for tag, oid in repository.tags.items() if oid in commits or oid == pin]


def _pinned_version(overlay: Overlay, repository: Repository, commit: str) -> TagName:
    pin = tag = overlay.config.upstream.tag
    if pin not in repository.tags:  # a commit id counts as the last release before it
        nearest = repository.run_on_refs("describe", "--tags", "--abbrev=0", commit, ok=None)
        tag = nearest.stdout.decode(errors="surrogateescape").strip()
    if name := read_tag(tag):
        return name
    raise BadInput(
        f"the pin {pin} has no version number to compare tags with",
        hint="name the tag that you want: `fork status TAG`",
        file=overlay.config_file.label,
        line=overlay.config_file.line("upstream", "tag"),
    )
