"""The steps of making a patch from an upstream change."""
