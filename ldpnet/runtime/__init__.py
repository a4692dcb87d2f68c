"""Engines, agent and monitor processes, the run folder and replay."""
