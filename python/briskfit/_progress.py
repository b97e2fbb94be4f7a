"""Progress bars for long calls."""

import contextlib
from collections.abc import Iterator

from briskfit._threads import Work


@contextlib.contextmanager
def progress_bar(
    work: Work, verbose: int, title: str, figure: str, total: int | None = None
) -> Iterator[Work]:
    """Yield `work`, with a listener that drives a bar if `verbose` asks for one."""
    if not verbose:
        yield work
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total) as bar:

        def show(steps: int, value: float) -> None:
            bar.set_postfix_str(f"{figure}: {value:.6g}", refresh=False)
            bar.update(steps - bar.n)

        yield work._replace(progress=show)
