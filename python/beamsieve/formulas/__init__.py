"""R model formulas: parsing, sampling, scoring and weighting. Loads without scikit-learn."""
