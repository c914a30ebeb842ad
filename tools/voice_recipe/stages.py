"""Keeps each stage's result in a folder, so that a run that was stopped carries on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import joblib
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Stages:
    folder: Path

    def kept(self, name: str, compute: Callable[[], Result]) -> Result:
        path = self.folder / f"{name}.joblib"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            joblib.dump(compute(), unfinished := path.with_suffix(".part"))
            unfinished.replace(path)
        result: Result = joblib.load(path)
        return result

    def in_shards(
        self, name: str, items: Sequence[Item], compute: Callable[[Sequence[Item]], list[Result]], size: int = 200
    ) -> list[Result]:
        """On every core."""
        jobs = [
            joblib.delayed(self.kept)(f"{name}-{at}", partial(compute, items[at : at + size]))
            for at in range(0, len(items), size)
        ]
        # Idle workers would keep a process that only reads the results from ending for minutes.
        done = all((self.folder / f"{name}-{at}.joblib").exists() for at in range(0, len(items), size))
        shards = joblib.Parallel(1 if done else -1, return_as="generator")(jobs)
        return [each for shard in tqdm(shards, name, len(jobs), mininterval=30) for each in shard]
