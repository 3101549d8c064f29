"""Data as text, a module for each medium. All escaping is here."""
