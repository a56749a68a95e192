"""`konstruct ci`: every check of a change, and telling GitHub about it when that is where it runs."""
