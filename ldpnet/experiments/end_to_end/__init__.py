"""An audit from the user's own data to the frames, which needs no likelihood. docs/audit.md describes it."""
