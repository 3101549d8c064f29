"""The `chat` probe."""
