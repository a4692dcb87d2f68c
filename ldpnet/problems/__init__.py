"""Models, data sets, partitions, sample streams and the central optimum."""
