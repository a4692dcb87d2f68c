"""Carrying a plan out: one launch, one round loop and one monitor, for every engine."""
