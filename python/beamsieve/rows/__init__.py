"""Which rows each step may use: samples, splits, outliers, copies and dependence."""
