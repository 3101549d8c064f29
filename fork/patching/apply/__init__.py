"""Putting patches on the files that they were written for."""
