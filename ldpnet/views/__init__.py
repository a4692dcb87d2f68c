"""What people see: the live view, log lines and summaries."""
