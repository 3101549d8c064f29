"""Docker images: reading a Dockerfile, building, and verifying what was built."""
