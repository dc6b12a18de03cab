"""One fit from start to end: its options, its steps, and the model that they give."""
