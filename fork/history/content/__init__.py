"""A fix as changes that can be looked for in any version of a file."""
