"""The beam search over products of one-column atoms."""
