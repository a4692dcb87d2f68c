"""The families of proofs, by where the randomness enters."""
