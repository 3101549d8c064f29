"""forkgate. The command line is the public interface; no Python name here is."""

__version__ = "0.1.0"
