"""Reading, placing, merging and regenerating patches."""
