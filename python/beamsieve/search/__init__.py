"""Proposes terms, reading the target on the search rows only."""
