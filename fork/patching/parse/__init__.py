"""From a patch's bytes to a `Patch`."""
