"""Equations with named constants: how they are written, fitted and quoted."""
