"""The arguments, options and set-up that the commands that train share."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scansift.cli.options import Jobs, NoCache, Scheduler
from scansift.cli.progress_log import progress_log

if TYPE_CHECKING:
    from scansift.train.training import Setup

Labels = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE", help="A table of paths and labels, or a folder with one folder per class."
    ),
]
RecipeName = Annotated[
    str,
    typer.Option(
        "--recipe",
        metavar="NAME|FILE",
        help="default, shipped, puch2019, cnn-baseline or a TOML file.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the recipe, as in training.steps=200. Repeatable.",
    ),
]
Heads = Annotated[
    Path | None,
    typer.Option("--heads", metavar="DIR", help="Whole-head tissue maps to simulate scans from."),
]
Work = Annotated[
    Path | None,
    typer.Option(
        "--work", metavar="DIR", help="Keep trained networks here for later runs to share."
    ),
]
Device = Annotated[
    str | None,
    typer.Option("--device", metavar="NAME", help="cpu or cuda. Default: cuda if there is one."),
]


@dataclass(frozen=True)
class TrainingOptions:
    """The options that `train`, `evaluate`, `tune` and `replicate` all take."""

    settings: Settings = None
    work: Work = None
    device: Device = None
    jobs: Jobs = None
    no_cache: NoCache = False
    scheduler: Scheduler = None

    @contextmanager
    def setup(self, recipe: str, heads: Path | None = None) -> Iterator["Setup"]:
        """Yield the set-up for a recipe, and show its progress until the block ends."""
        from scansift.recipe import Recipe
        from scansift.train.training import Setup

        with progress_log() as progress:
            yield Setup(
                recipe=Recipe.load(recipe).changed(self.settings or []),
                heads=heads,
                work=self.work,
                device=self.device,
                jobs=self.jobs,
                cache=not self.no_cache,
                scheduler=self.scheduler,
                progress=progress,
            )


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `TrainingOptions` in place of a command's parameter `options`."""
    shared = inspect.signature(TrainingOptions).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]

    @wraps(command)
    def run(**given: Any) -> None:
        options = TrainingOptions(**{name: given.pop(name) for name in shared})
        command(options=options, **given)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
