"""Turns data into text, with one module for each medium. All escaping is here."""
