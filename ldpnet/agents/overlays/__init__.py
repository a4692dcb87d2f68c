"""What wraps a part of the round for some runs. A run without them executes none of their code."""
