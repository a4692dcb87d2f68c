"""Where the randomness enters, and its proof. Each is one file, and one line in `catalogue`."""
