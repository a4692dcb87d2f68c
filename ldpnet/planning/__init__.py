"""From a config to a plan: data, graph, checks, calibration and forecast."""
