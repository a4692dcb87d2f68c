"""The wire format, ZeroMQ links and trace files."""
