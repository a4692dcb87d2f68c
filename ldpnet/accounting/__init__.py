"""Proofs, and the tally of what they certify. docs/privacy.md derives each bound."""
