"""Analyses of a fit or an equation beyond the fit itself."""
