"""Chooses an equation from given terms, and fits it."""
