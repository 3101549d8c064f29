"""One module a command, or a pair of them. Each is found by being here."""
