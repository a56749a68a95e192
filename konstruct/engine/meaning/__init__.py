"""What a column means: its formula and its rows, composed through every model down to the sources."""
