"""Moving patches to files that have changed since."""
