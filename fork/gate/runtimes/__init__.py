"""The ways to build and start an arm: one module each, behind `protocol.Runtime`."""
