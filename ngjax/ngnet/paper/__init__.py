"""The NGnet as published by Backhus et al. (2017). Equation numbers are that paper's."""
