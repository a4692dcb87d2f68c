"""One self-contained page about a run, comparison, sweep or audit, and its figures."""
