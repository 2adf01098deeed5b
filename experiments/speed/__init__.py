"""Every interface timed beside river's Aggregated Mondrian Forest: python -m experiments.speed."""
