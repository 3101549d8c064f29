"""Which of upstream's branches and tags an audit judges: the pin's release line, and main."""

import os
import re

from fork.git.repository import Repository
from fork.history.tag_names import TagName, read_tag

# All the words that a release branch's name may have, besides those of the project's tags.
_RELEASE_WORDS = re.compile(r"releases?|rel|stable|maint(?:enance)?|support|branch|lts|[rvxy]")
_SERIES_NUMBERS = 2  # 7.2.5 is of the series 7.2


def lines_of(repository: Repository, pin: str) -> dict[str, str]:
    """The name of each line by its newest commit, the pin's own line first."""
    main = repository.default_branch
    query = ["for-each-ref", "--format=%(refname)", f"--contains={pin}"]
    query += [f"--no-merged={main}"] if main else []
    listing = repository.run_on_refs(*query, "refs/heads", "refs/remotes", "refs/tags").stdout
    beyond = {name: repository.refs.get(name) for name in os.fsdecode(listing).split()}
    pinned = (read_tag(tag) for tag, oid in repository.tags.items() if oid == pin)
    version = max(filter(None, pinned), key=lambda name: len(name.numbers), default=None)
    is_off_main = bool(main and repository.run("rev-list", "-1", pin, f"^{main}"))
    own = {
        oid: _plain(name)
        for name, oid in sorted(beyond.items(), reverse=True)
        if oid and oid != pin and _is_release(name, version, is_off_main)
    }
    branches = {oid: _plain(n) for n, oid in beyond.items() if oid and n in repository.branches}
    if is_off_main and len(branches) == 1:  # the pin was cut from it, whatever it is called
        own |= branches
    if len(own) > 1:
        newest = repository.run("merge-base", "--independent", *own).decode().split()
        own = {oid: own[oid] for oid in newest}
    if main:
        names = (_plain(name) for name, oid in repository.branches.items() if oid == main)
        own[main] = min(names, key=lambda name: name not in ("main", "master"), default="HEAD")
    return own


def _plain(ref: str) -> str:
    return re.sub(r"^refs/(?:heads|tags|remotes/[^/]+)/", "", ref)


def _is_release(ref: str, pin: TagName | None, is_off_main: bool) -> bool:
    """Whether a ref that holds the pin is a later state of its line, and no topic branch."""
    name = _plain(ref)
    if ref.startswith("refs/tags/"):
        if not (tag := read_tag(name)) or not pin:
            return bool(tag) and is_off_main
        series = pin.numbers[: max(1, min(_SERIES_NUMBERS, len(pin.numbers) - 1))]
        return tag.prefix == pin.prefix and (is_off_main or tag.numbers[: len(series)] == series)
    numbers = tuple(map(int, re.findall("[0-9]+", name)))
    words = set(re.findall("[a-z]+", name.lower()))
    words -= set(re.findall("[a-z]+", pin.prefix.lower() if pin else ""))
    fits = is_off_main or (*(pin.numbers if pin else ()), 0)[: len(numbers)] == numbers
    return fits and all(map(_RELEASE_WORDS.fullmatch, words))
