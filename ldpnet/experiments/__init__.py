"""Studies that are built on whole runs."""
