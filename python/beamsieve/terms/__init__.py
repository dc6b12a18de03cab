"""Terms as values: the expression type, its evaluation and its text."""
