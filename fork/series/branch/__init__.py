"""The series as git commits."""
