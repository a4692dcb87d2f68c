"""The run folder and every stored format. No other code knows a file's name."""
