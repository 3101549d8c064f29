"""A fix's own upstream tests, as the probe `tests:PATCH`."""
