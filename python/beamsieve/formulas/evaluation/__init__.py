"""Computes R terms on a table as R would, without R."""
