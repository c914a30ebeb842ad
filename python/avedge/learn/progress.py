"""How far training has got: as bars on a terminal, or as calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from tqdm import tqdm

Progress = bool | Callable[[str, int, int], None]  # is given the stage, how much of it is done, and of how much


@contextmanager
def stage(title: str, total: int, progress: Progress) -> Iterator[Callable[[], object]]:
    """Gives what to call after each of the `total` parts."""
    if callable(progress):
        done = count()
        progress(title, next(done), total)
        yield lambda: progress(title, next(done), total)
    else:
        with tqdm(desc=title, total=total, leave=False, disable=None if progress else True) as bar:
            yield bar.update
