"""Tells a change in the replies from their noise."""
