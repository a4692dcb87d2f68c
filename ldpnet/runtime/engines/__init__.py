"""The ways to carry a run out: in this process, as processes, or on Ray."""
