"""The fixed-capacity pool of unit slots that both models are built on."""

from ngjax.units.pool import ArgMax, Column, Max, Pool, Sum, Unit

__all__ = ["ArgMax", "Column", "Max", "Pool", "Sum", "Unit"]
