"""The stage of a fit and its time left, for terminals and notebooks. It appears only if a stage lasts."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

type Report = Callable[[float | None], None]  # of the share done, if that is known

_PATIENCE = 0.1  # seconds


@contextmanager
def progress_bar(stage: str, wanted: bool) -> Iterator[Report | None]:
    """Give a function to call now and then, or None where nobody is watching."""
    if not wanted or not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield None
        return
    with ExitStack() as stack:
        shown, start = list[Callable[[str, float | None], None]](), time.monotonic()

        def report(share: float | None) -> None:
            elapsed = time.monotonic() - start
            if share is not None and elapsed < _PATIENCE:
                return
            if not shown:
                shown.append(_in_notebook(stack) if "ipykernel" in sys.modules else _in_terminal(stack))
            shown[0](f"{stage}, {_time_left(elapsed * (1 - share) / share)} left" if share else stage, share)

        yield report


def _time_left(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def _in_terminal(stack: ExitStack) -> Callable[[str, float | None], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    bar = Progress(
        BarColumn(), "{task.description}", console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task = stack.enter_context(bar).add_task("", total=None)
    return lambda text, share: bar.update(
        task, description=text, completed=share, total=share and 1, refresh=True
    )


def _in_notebook(stack: ExitStack) -> Callable[[str, float | None], None]:
    # rich would need ipywidgets here; a plain progress element needs nothing.
    from IPython.display import HTML, display

    handle = display(HTML(""), display_id=True)
    stack.callback(lambda: handle.update(HTML("")))

    def show(text: str, share: float | None) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        handle.update(HTML(f"<progress{value}></progress> {text}"))

    return show
