"""Searches sums of products of curves, each with constants of its own."""
