"""Runs arms: builds, boots, sends, and clears up."""
