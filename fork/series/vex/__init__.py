"""Works out what the fork may tell scanners: `gather` finds the facts, and `rule` decides."""
