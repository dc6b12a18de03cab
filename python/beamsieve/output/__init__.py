"""A fitted model as text, code, pictures and files."""
