"""The overlay's files: reading them, and changing them safely."""
