"""Sensitivity and privacy loss. The proofs are in docs/privacy.md."""
