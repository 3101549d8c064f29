"""Sizes beyond which input is refused rather than read."""

MIB = 1024 * 1024

PATCH_BYTES = 64 * MIB
PATCH_COUNT = 10_000
CONFIG_BYTES = 1 * MIB
CONFIG_DEPTH = 50
REPLY_BYTES = 64 * MIB
