"""HTTP as the probes speak it."""
