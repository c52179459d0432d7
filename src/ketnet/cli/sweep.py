"""`ketnet sweep`: run a study file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ketnet.errors import InputError

SweepOut = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Folder for the results. Runs in it are kept."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://HOST:8786."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Check the study and count its runs and compilations.")
]


def sweep(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    out: SweepOut = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Run a study: settings, the axes to vary, repeats and plots.

    Running it again does only the runs that are missing or that failed. The exit status is 1 if
    a run failed.
    """
    run_studies([study], out, scheduler, dry_run)


def run_studies(
    studies: Sequence[Any], out: Path | None, scheduler: str | None, dry_run: bool
) -> None:
    """Do the studies' missing runs, write one report and print what happened."""
    if out is None and not dry_run:
        raise InputError("--out: expected a folder for the results")
    from ketnet.studies.claims import judge
    from ketnet.studies.runner import Plan
    from ketnet.studies.store import Store

    plan = Plan(studies)
    if out is None or dry_run:
        missing = plan.missing(Store(out) if out and (out / "runs").is_dir() else None)
        count = sum(map(len, missing.values()))
        print(f"runs: {len(plan)}\nstill to do: {count}\ncompilations: {len(missing)}")
        return
    try:
        results = plan.run(out, scheduler, report=True)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished runs are kept; the same command goes on.", err=True)
        raise typer.Exit(130) from None

    for each in results:
        for claim in each.study.claims:
            found = judge(each, claim)
            print(f"{found.verdict:>14}: {claim.text}{found.tally and f' ({found.tally})'}")
    rows = {row["id"]: row for each in results for row in each.rows()}
    errors = [row["error"] for row in rows.values() if row["status"] != "ok"]
    kept = len(rows) - plan.done_now
    print(f"{len(rows)} runs: {plan.done_now - len(errors)} new, {kept} kept, {len(errors)} failed")
    print(f"Wrote {out / 'results.csv'} and {out / 'report.html'}")
    if errors:
        typer.echo(f"ketnet: {len(errors)} runs failed, the first with: {errors[0]}", err=True)
        raise typer.Exit(1)
