"""`fork export`: commits back into the series, from a checkout or from a branch."""
