"""Which changes in a patch are upstream's, and which are the fork's own."""
