"""The commands: parse, call, print. Imports are late, so that each loads only what it needs."""
