"""R's language without R: its syntax, deparsing, `terms()` and random stream."""
