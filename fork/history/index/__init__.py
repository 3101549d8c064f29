"""Upstream's commits, messages and tags, read once for many questions."""
