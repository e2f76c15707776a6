"""`scansift train`."""

from scansift.cli.options import Jobs, NoCache, OutFile, Scheduler
from scansift.cli.progress_log import progress_log
from scansift.cli.terminal import say
from scansift.cli.training_options import Device, Heads, Labels, RecipeName, Settings, Work


def command(
    labels: Labels,
    out: OutFile,
    recipe: RecipeName = "default",
    settings: Settings = None,
    heads: Heads = None,
    work: Work = None,
    device: Device = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Train a new model on labelled scans. Needs the [train] extra.

    After an interruption, the same command resumes. To add a class to a model in seconds, use
    `scansift teach` instead.

    Example: scansift train labels.csv --recipe shipped -o site.scansift
    """
    from scansift.judge.labeller import Labeller
    from scansift.judge.metrics import Share
    from scansift.recipe import Recipe
    from scansift.train.training import Setup, train

    with progress_log() as progress:
        setup = Setup(
            recipe=Recipe.load(recipe).changed(settings or []),
            heads=heads,
            work=work,
            device=device,
            jobs=jobs,
            cache=not no_cache,
            scheduler=scheduler,
            progress=progress,
        )
        model = train(labels, out, setup)
    say(f"Wrote {out}, which knows {', '.join(model.labels)}.")
    if isinstance(model.classes, Labeller):
        held_out = Share(model.classes.calibration.right, model.classes.calibration.scans)
        say(f"Right on scans whose fold was held out: {held_out}")
    else:
        say("This recipe holds no scans out. For a score, run: scansift evaluate --cross-validate")
