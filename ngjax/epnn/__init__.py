"""The evolving Probabilistic Neural Network: one Gaussian mixture for each class."""

from ngjax.epnn.classes import grow_classes, remove_class
from ngjax.epnn.config import Config
from ngjax.epnn.creation import init

__all__ = ["Config", "grow_classes", "init", "remove_class"]
