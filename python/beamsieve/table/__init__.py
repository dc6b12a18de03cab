"""From a table as users have it to numeric features, learned at fit and replayed at predict."""
