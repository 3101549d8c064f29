"""Where arms are built and started. A new runtime is a module here that fits `protocol.Runtime`,
and a line in `fork/overlay/config/runtimes.py`. The table is there since fork.yaml needs it."""
