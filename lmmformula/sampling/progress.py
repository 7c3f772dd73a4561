"""A progress bar for terminals and notebooks. It appears only if a run lasts long enough to need one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def progress_bar(label: str, wanted: bool) -> Iterator[Callable[[float], None] | None]:
    """Give a function to call with the share done, or None where nobody is watching."""
    if not wanted or not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield None
        return
    with ExitStack() as stack:
        shown: list[Callable[[float], None]] = []

        def report(share: float) -> None:
            if not shown:
                shown.append(
                    _in_notebook(label, stack) if "ipykernel" in sys.modules else _in_terminal(label, stack)
                )
            shown[0](share)

        yield report


def _in_terminal(label: str, stack: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task(label, total=1)
    return lambda share: bar.update(task, completed=share)


def _in_notebook(label: str, stack: ExitStack) -> Callable[[float], None]:
    # rich would need ipywidgets here; a plain progress element needs nothing.
    from IPython.display import HTML, display

    handle = display(HTML(label), display_id=True)
    stack.callback(lambda: handle.update(HTML("")))
    return lambda share: handle.update(HTML(f'{label} <progress value="{share:.3f}"></progress> {share:.0%}'))
