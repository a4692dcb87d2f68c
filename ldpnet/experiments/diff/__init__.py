"""Where two runs part: in their settings, their messages and their θ."""
