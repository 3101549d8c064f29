"""`fork gate --inside`: the gate in a box. A box is a machine or container that was started from an
arm's image, and has no Docker engine, git or network."""
