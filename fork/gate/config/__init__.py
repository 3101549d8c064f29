"""From fork.yaml to probes and launches that can run."""
