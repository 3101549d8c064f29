"""Arms' results: what is written down of them, and how those of several machines are joined."""
