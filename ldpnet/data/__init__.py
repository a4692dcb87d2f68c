"""Where records come from, who holds them, and when they arrive."""
