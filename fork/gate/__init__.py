"""The gate: builds with and without each patch, probes them, and writes a receipt."""
