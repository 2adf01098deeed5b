"""The NGnet's settings."""

from typing import Any

from ngjax.ngnet.paper.config import PaperConfig


class Config(PaperConfig):
    @staticmethod
    def paper(**settings: Any) -> PaperConfig:
        """The published algorithm with its raw thresholds: see `PaperConfig` for the settings.

        `discount` may be a constant or a schedule.
        """
        if callable(settings.get("discount")):
            settings["schedule"] = settings.pop("discount")
        return PaperConfig(**settings)
