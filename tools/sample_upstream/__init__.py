"""Parrot, the made-up upstream that this repository's own overlay is a fork of."""
