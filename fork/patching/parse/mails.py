"""A file of several mails or commits, taken apart."""

import re
from itertools import pairwise

from fork.patching.model import Patch
from fork.patching.parse.patch import read_patch

_START = re.compile(
    rb"^(?:From \S+ .*\d{4}\r?$|commit [0-9a-f]{40}|# HG changeset patch|From: |Subject: )",
    re.MULTILINE,
)


def mails_of(patch: Patch) -> list[Patch]:
    """A patch for each mail, in the file's order. Their texts add up to the file's."""
    spans = sorted(diff.span for diff in patch.diffs)
    gaps = (_START.search(patch.text, above[1], below[0]) for above, below in pairwise(spans))
    if not (cuts := [start.start() for start in gaps if start]):
        return [patch]
    return [
        read_patch(
            patch.text[start:end],
            name=patch.name,
            strip=patch.strip,
            reverse=patch.reverse,
            file=patch.file,
        )
        for start, end in pairwise([0, *cuts, len(patch.text)])
    ]
