"""A file name for a new patch."""

import re
import unicodedata
from collections.abc import Collection

from fork.overlay.overlay import Overlay

_LONGEST_SLUG = 52


def next_name(overlay: Overlay, title: str, taken: Collection[str]) -> str:
    """NNNN-title.patch, numbered after every name in `taken`, and not a file that exists."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", plain))[:_LONGEST_SLUG].rstrip("-") or "change"
    numbers = (re.match(r"(\d{1,9})[-_.]", name.rpartition("/")[2]) for name in taken)
    number = max((int(found[1]) for found in numbers if found), default=0) + 1
    while overlay.read(overlay.patch_path(name := f"{number:04d}-{slug}.patch")) is not None:
        number += 1
    return name
