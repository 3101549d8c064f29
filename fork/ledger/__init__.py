"""The append-only record of what was carried, when and why."""
