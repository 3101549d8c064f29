"""What guards a patch, as far as can be told without a gate."""
