"""Commands, edits and changes, with the rules that validate them."""
