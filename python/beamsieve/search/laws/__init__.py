"""The closed-form search: nested forms with fitted constants."""
