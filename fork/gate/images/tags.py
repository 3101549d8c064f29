"""What the tag of a published image tells the people who pull it."""

import re
from collections.abc import Mapping

from fork.history.tag_names import read_tag

# Such a tag is expected to move.
_CHANNEL = re.compile(r"(latest|stable|edge|nightly|main|live|prod|production|staging)(?![^._-])")
# What an image runs on. These digits are not the version of what it holds.
_VARIANT = re.compile(
    r"""(?<![^._-])(
        (cuda|rocm)[0-9]+(\.[0-9]+){0,2}
        | (cu|py|python|jdk|jre|java|node|ubuntu|debian|alpine|ubi|el)[0-9]+(\.[0-9]+)?
        | (amd|arm|aarch|riscv|x|x86[_-])64(v[0-9])? | arm(32)?v[5-8] | ppc64le | s390x | i386
        | avx(2|512) | sm[0-9]{2,3} | gfx[0-9a]{3,4} | (fp|bf|int)(4|8|16|32) | [ahv]100 | [bh]200
    )(?![^._-]|\.[0-9])""",
    re.VERBOSE,
)
_SHORT_COMMIT = 7  # git's shortest abbreviation


def holds_version(image_tag: str, pin: str) -> bool:
    """Whether people may expect the tag never to move. In doubt, they may."""
    name = image_tag.lower()
    rest = _VARIANT.sub("", name) if _CHANNEL.match(name) else name
    return bool(re.search("[0-9]", rest)) or pin.lower() in name


def other_release(image_tag: str, pin: str, commit: str, tags: Mapping[str, str]) -> str | None:
    """The release among upstream's `tags` that the image would be taken for, if not the pin."""
    if commit[:_SHORT_COMMIT] in image_tag.lower():
        return None
    words = _words(_VARIANT.sub("", image_tag.lower()))
    family = None if commit.startswith(pin.lower()) else _family(pin)
    named = {
        tag: version
        for tag, oid in tags.items()
        if (oid == commit or family in (None, _family(tag))) and (version := _named(tag, words))
    }
    own = [version for tag, version in named.items() if tags[tag] == commit]
    for tag in sorted(named, key=lambda tag: -len(named[tag])):
        # The pin 1.2 is not in 1.2rc1, if upstream has such a release.
        if all(named[tag][: len(each)] == each != named[tag] for each in own):
            return tag
    return None


def _family(tag: str) -> str:
    """What sets one product's tags apart from others, such as `chart-`. A `v` does not."""
    return name.prefix.lower().removesuffix("v") if (name := read_tag(tag)) else "no number"


def _named(tag: str, words: list[str]) -> list[str]:
    """The words of an upstream tag's version, if `words` hold them. 1.2 stands for any 1.2.x."""
    prefix = name.prefix if (name := read_tag(tag)) else ""
    version = _words(tag.removeprefix(prefix))
    if not version or (name is None and _CHANNEL.match(tag.lower())):
        return []
    for at, word in enumerate(words):
        suffix = words[at + 1 : at + len(version)]
        if not f"{version[0]}.".startswith(f"{word}.") or suffix != version[1:]:
            continue
        # A lone number may count anything, as in prod-r2, unless it is spelled as upstream's.
        is_whole_tag = not prefix and word == version[0]
        if "." in word or at == 0 or is_whole_tag or [words[at - 1]] == _words(prefix)[-1:]:
            return version
    return []


def _words(name: str) -> list[str]:
    """curl-8_21_0rc1 gives curl, 8.21.0, rc and 1."""
    return re.findall(r"[0-9]+(?:\.[0-9]+)*|[a-z]+", name.lower().replace("_", "."))
