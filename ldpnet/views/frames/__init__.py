"""Records as pandas tables."""
