"""labelsieve bench"""

from __future__ import annotations

from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import as_path
from labelsieve.cli import options
from labelsieve.cli.terminal import complain, say, warn

if TYPE_CHECKING:
    from labelsieve.bench.planning import Grid
    from labelsieve.bench.store import Store


class RecipeName(StrEnum):
    FAST = "fast"
    PAPER = "paper"


class FigureNumber(StrEnum):
    CORRECTION = "1"
    MEMORISATION = "4"


def bench(
    context: Context,  # through which each option that is named in `Settings` reaches it
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The grid's folder, new or begun earlier. Optional for figures."
        ),
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[,...]",
            help="digits, fashion-mnist, svhn, cifar10, cifar100, cifar10n, cifar100n, clothing1m, "
            "web noise such as red-mini-imagenet-20 or blue-stanford-cars-40, or the path of your "
            "own data.",
        ),
    ] = None,
    noise: Annotated[
        list[str] | None,
        Option(
            metavar="KIND:RATE[,...]",
            help="Or the name of real labels or of a label column. Default: the labels as given.",
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--methods",
            metavar="NAME[,...]",
            help="Or all, or a FILE.py with your own, whose code is run. A variant is "
            "NAME[KEY=VALUE;KEY=VALUE].",
        ),
    ] = None,
    table: Annotated[
        int | None,
        Option(metavar="N", min=1, max=6, help="The grid of this table of the ReIDVAE paper."),
    ] = None,
    figure: Annotated[
        FigureNumber | None,
        Option(help="Draw the survey's figure: 1 is loss correction, and 4 is memorisation."),
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="Runs of each cell.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", min=1, help="The length of a run.")] = None,
    network: Annotated[
        str | None, Option(metavar="NAME", help="Such as cnn, a timm model or a text transformer.")
    ] = None,
    pretrained: Annotated[
        bool,
        Option("--pretrained", help="Fine-tune --network; without one, use a frozen encoder."),
    ] = False,
    recipe: Annotated[
        RecipeName, Option(help="One that suits the hardware, or the papers' own.")
    ] = RecipeName.FAST,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="An option of the recipe or of the methods."),
    ] = None,
    data_dir: Annotated[
        Path, Option(metavar="DIR", envvar="LABELSIEVE_DATA", help="Where official files are.")
    ] = Path("data"),
    rows: Annotated[
        int | None, Option(metavar="N", min=10, help="Train on a fixed sample of this size.")
    ] = None,
    label: Annotated[str | None, Option(metavar="COL", help="The label column.")] = None,
    gold: Annotated[
        str | None, Option(metavar="COL", help="The true labels, for scoring only.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="DATA", help="Test rows. Default: a fifth is held out.")
    ] = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    group: options.Group = None,
    missing: options.Missing = None,
    text_encoder: options.TextEncoder = None,
    image_encoder: options.ImageEncoder = None,
    image_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Resize images to this many pixels a side.")
    ] = None,
    class_map: Annotated[
        str | None, Option("--map", metavar="A>B,...", help="The errors of asymmetric noise.")
    ] = None,
    pool: Annotated[
        str | None, Option(metavar="NAME", help="A set or folder of images, for open-set noise.")
    ] = None,
    trusted_rows: Annotated[
        int, Option(metavar="N", min=0, help="Reveal N true labels to methods that need some.")
    ] = 0,
    confidences: Annotated[
        bool, Option("--simulate-confidences", help="For methods that need confidences.")
    ] = False,
    true_mask: Annotated[
        bool, Option("--true-mask", help="Reveal which errors occur, to methods that need a mask.")
    ] = False,
    attack_radius: Annotated[
        float | None,
        Option(metavar="R", min=0, max=1, help="Also test every method under PGD, as with 0.031."),
    ] = None,
    ray: options.Ray = None,
) -> None:
    """Compare methods over a grid of data, noise and seeds."""
    if out is None and not figure:
        raise InputError("Give --out DIR, a folder for the results.")

    from labelsieve.bench import curves, paper
    from labelsieve.bench.jobs import Settings, parse_settings, split_list
    from labelsieve.bench.official import SETS
    from labelsieve.bench.sets import DataSpec
    from labelsieve.bench.store import Store

    names = [
        name
        for given in data or ()
        for name in ([given] if given and as_path(given).exists() else split_list(given))
    ]
    names = [str(as_path(name)) if name.startswith("~") else name for name in names]
    noises, methods = (split_list(",".join(given or ())) for given in (noise, method))
    by_paper = recipe is RecipeName.PAPER
    if figure:
        if table:
            raise InputError("--figure and --table each choose a grid. Give one of them.")
        drawn = curves.FIGURES[int(figure)]
        names = names or [curves.DEFAULT_DATA]
        noises, methods = noises or list(drawn.noises), methods or list(drawn.methods)
    if table:
        if names:
            raise InputError("--table chooses the data. Give it or --data, not both.")
        name, its_noises, its_methods = paper.table_grid(table)
        names, noises, methods = [name], noises or its_noises, methods or its_methods
        seeds = seeds or (paper.PROTOCOLS[name].seeds if by_paper else None)
    if not names or not methods:
        raise InputError("Give --data and --method, such as fashion-mnist and ce; or --table N.")
    own = [name for name in names if name not in SETS]
    if not own and (label or gold or test or ignore or keep or group or missing):
        raise InputError("An official set has its own labels and test rows. Name only --data.")
    store = Store(out or Path(f"figure-{figure}"))
    store.check([*own, test])
    columns = (tuple(values or ()) for values in (ignore, keep, missing))
    reading = dict(zip(("ignore", "keep", "missing"), columns, strict=True))
    sets = [DataSpec(name, data_dir, rows, label, gold, test, group, **reading) for name in names]
    asked = {f.name: context.params[f.name] for f in fields(Settings) if f.name in context.params}
    shared = Settings(**asked, paper=by_paper, changes=parse_settings(settings or []))
    if figure:
        shared = curves.figure_settings(shared, names == [curves.DEFAULT_DATA])

    from labelsieve.bench.planning import plan_grid

    grid = plan_grid(sets, noises, methods, seeds or 1, shared)
    if figure:
        grid.jobs = curves.figure_jobs(grid.jobs)
        if not any(job.recipe for job in grid.jobs):
            raise InputError("A figure shows epochs, and auto has none on features. Name another.")
    _run(grid, store)
    if figure:
        runs = list(filter(None, map(store.finished, grid.jobs)))
        say(f"Figure: {curves.draw_figure(int(figure), runs, store.folder)}")


def _run(grid: Grid, store: Store) -> None:
    from labelsieve.bench.curves import write_curves
    from labelsieve.bench.running import run_grid
    from labelsieve.bench.tables import write_tables

    warn(grid.warnings)
    for reason in grid.skipped:
        complain(f"Skipped: {reason}")
    done = sum(store.finished(job) is not None for job in grid.jobs)
    complain(f"Runs: {len(grid.jobs):,}, of which {done:,} are finished already.")
    failures = []
    for number, (job, stored) in enumerate(run_grid(grid, store), done + 1):
        if "error" in stored:
            failures.append(stored)
            outcome = f"failed. {stored['error']}"
        else:
            outcome = "{accuracy:.2%}, last epoch {accuracy_last:.2%}, {seconds:.0f} s"
            outcome = outcome.format(**stored["row"])
        complain(f"{number}/{len(grid.jobs)} {job}: {outcome}")
        write_tables(store)
    write_tables(store)
    write_curves(store, {job.name for job in grid.jobs})
    say((store.folder / "table.md").read_text(encoding="utf-8"))
    say(f"Results: {store.folder}")
    if failures:
        complain(
            f"Error: {len(failures):,} of {len(grid.jobs):,} runs failed; the others are kept. "
            f"See {store.folder / 'failures.csv'}. The same command tries them again."
        )
        raise Exit(1 if any(stored["traceback"] for stored in failures) else 2)
