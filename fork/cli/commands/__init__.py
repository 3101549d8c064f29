"""One module for each command, under its name. `COMMANDS` in `cli/main.py` lists them."""
