"""The `replay` probe."""
