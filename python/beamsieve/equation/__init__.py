"""Chooses an equation from certified terms and fits it."""
