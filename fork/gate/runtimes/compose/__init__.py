"""`gate.compose`: each launch is a fresh Compose project around the arm's image."""
