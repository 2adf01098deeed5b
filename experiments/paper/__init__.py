"""The reproduction of Backhus et al. (2017): run `python -m experiments.paper`."""
