"""The part of the search that looks for one nested closed form."""
