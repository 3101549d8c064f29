"""The user's own repository, as opposed to upstream."""
