"""Likelihoods, and the one solver that fits them all."""
