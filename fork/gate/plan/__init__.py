"""Which arms a gate needs, what each is built from, and what its results are bound to."""
