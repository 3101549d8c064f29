"""The gate in a box that was started from an arm's image, with no engine, git or network."""
