"""Tests terms on rows that did not propose them."""
