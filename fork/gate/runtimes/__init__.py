"""Where arms are built and started. Their table is in `fork.overlay.config.runtimes`."""
