"""A progress bar for terminals and notebooks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(wanted: bool, total: int | None) -> Iterator[Callable[[int, float], None]]:
    """Give a function that shows the finished epochs and the loss. Logs and pipes get no bar."""
    notebook = "ipykernel" in sys.modules
    if not wanted or not (notebook or (sys.stderr and sys.stderr.isatty())):
        yield lambda epochs, loss: None
        return
    from rich import console, progress

    columns = (
        "Training",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "epochs, loss {task.fields[loss]:.3g}",
        progress.TimeElapsedColumn(),
    )
    if notebook:  # Rich's live display needs ipywidgets; a display handle needs nothing more
        from IPython.display import HTML, display

        handle = display(HTML(""), display_id=True)

        def show(epochs: int, loss: float) -> None:
            filled = f'max="{total}" value="{epochs}"' if total else ""
            if handle:
                handle.update(
                    HTML(f"<progress {filled}></progress> {epochs} epochs, loss {loss:.3g}")
                )

        try:
            yield show
        finally:
            if handle:
                handle.update(HTML(""))
        return
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total, loss=float("nan"))
        yield lambda epochs, loss: bar.update(task, completed=epochs, loss=loss)
