"""`ketnet reproduce`: run the studies that repeat the papers' figures."""

from typing import Annotated

import typer

from ketnet.cli.sweep import DryRun, Scheduler, SweepOut, run_studies


def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Studies or figures, such as 6.9. Default: all."),
    ] = None,
    out: SweepOut = None,
    scheduler: Scheduler = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, help="Repeats of each run, in place of the studies' own.")
    ] = None,
    list_studies: Annotated[
        bool, typer.Option("--list", help="List the studies, their figures and their files.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Repeat the papers' figures, and judge their claims by the data.

    It resumes as `ketnet sweep` does. The studies with noise need the extra `qiskit`.
    """
    from ketnet.studies.papers import figures, shipped

    studies = shipped(names or ())
    if list_studies:
        for study in studies:
            print(f"{study.name}: {', '.join(figures(study))}\n  {study.title}\n  {study.file}")
        return
    if repeats is not None:
        studies = [study.model_copy(update={"repeats": repeats}) for study in studies]
    run_studies(studies, out, scheduler, dry_run)
