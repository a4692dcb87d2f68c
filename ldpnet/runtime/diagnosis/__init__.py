"""Finding out, once a run has ended, where it went wrong and why. docs/diagnosis.md has the rules."""
