"""Seeded stories of an upstream and its fork, played through the real command and judged."""
