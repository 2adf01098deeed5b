"""Estimators for other libraries: `ngjax.adapters.sklearn` and `ngjax.adapters.river`."""
