"""`ngjax inspect`: what a model file holds."""

from argparse import Namespace

from ngjax.cli import models, report
from ngjax.cli.destinations import check_picture
from ngjax.cli.errors import UsageError


def run(options: Namespace) -> None:
    check_picture(options.plot, options.model)
    model = models.load(options.model)
    if options.plot:
        if model.progress.history is None:
            raise UsageError(f"{options.model} was saved from Python, with no replay to plot")
        report.draw(model, options.plot)
    report.show(model, options.model, options.json)
