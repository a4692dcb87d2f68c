"""The player of a run's page: its data, and the scripts that show it."""
