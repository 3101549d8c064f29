"""A fix as hunks that can be looked for in any version of a file."""
