"""The `command` probe."""
