"""Studies: many seeds times a grid of settings, run as the lanes of `vmap` on every device."""

from ngjax.studies.results import Results, Table
from ngjax.studies.runner import run
from ngjax.studies.significance import permutation_test
from ngjax.studies.study import Study

__all__ = ["Results", "Study", "Table", "permutation_test", "run"]
