"""Update rules. Each is one file, and one line in `catalogue`."""
