"""Reading files as people save them: compression, text, separators, headers and table formats."""
