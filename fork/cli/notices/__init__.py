"""Parts of a report that several commands show."""
