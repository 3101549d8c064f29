"""Sets the candidate against the last release: its replies, and its speed."""
