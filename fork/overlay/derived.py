"""Files that follow from the rest of an overlay, and so change in the same step as it does.

The layer that knows how to write such a file registers here, and `Overlay.publish` calls it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fork.overlay.overlay import Overlay

updaters: set[Callable[["Overlay"], None]] = set()
