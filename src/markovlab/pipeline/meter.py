"""The one display of a run's progress: a bar in a terminal, and otherwise an occasional line."""

import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from markovlab.core.progress import Count, duration, pause
from markovlab.pipeline.lifecycle import RECORDS, read_all

TICK = 0.5  # seconds between looks at the jobs' records
# A job that has outlasted what was expected of it, and counts nothing, is taken to be this far.
OVERDUE = 0.8


@dataclass
class Task:
    """A job, as the display knows it."""

    kind: str  # jobs of one kind take about equally long
    title: str
    size: float  # how long it usually takes, beside the others
    before: float | None  # the seconds that it took in an earlier run
    began: float | None = None
    seconds: float | None = None  # that it took, once it has ended
    record: Mapping[str, Any] | None = None

    def counts(self) -> list[Count]:
        """The step's own count, then that of the library's loop within it."""
        found = [(self.record or {}).get(key) for key in ("count", "batches")]
        return [Count(*count) for count in found if count]

    def length(self, now: float) -> float | None:
        """The seconds that it takes in all, if this run has shown that yet."""
        if self.seconds is not None or self.began is None:
            return self.seconds
        own = (self.record or {}).get("count")
        if not own or not (count := Count(*own)).done:
            return None
        return now - self.began + count.seconds * (count.total / count.done - 1)

    def __str__(self) -> str:
        parts = [str(count) for count in self.counts()]
        parts += ["compiling, which later runs skip"] * bool((self.record or {}).get("compiling"))
        return f"{self.title} ({'; '.join(parts)})" if parts else self.title


def forecast(tasks: list[Task], now: float) -> tuple[float, float | None]:
    """The share of the work that is done, and the seconds left if anything tells of them."""
    lengths = [task.length(now) for task in tasks]
    known = [(task, x) for task, x in zip(tasks, lengths, strict=True) if x is not None]
    alike = {task.kind: fmean(x for t, x in known if t.kind == task.kind) for task, _ in known}
    rate = sum(x for _, x in known) / sum(task.size for task, _ in known) if known else None
    spent = left = 0.0
    for task, length in zip(tasks, lengths, strict=True):
        so_far = 0.0 if task.began is None else now - task.began
        if length is None:
            guess = task.before or alike.get(task.kind) or (rate and rate * task.size)
            if guess is None:
                return 0.0, None
            length = max(guess, so_far / OVERDUE)
        so_far = min(so_far, length)
        spent, left = spent + so_far, left + length - so_far
    first = min((task.began for task in tasks if task.began is not None), default=now)
    unfinished = sum(task.seconds is None for task in tasks)
    side_by_side = max(1.0, min(spent / max(now - first, TICK), unfinished))
    return spent / ((spent + left) or 1), left / side_by_side


class Meter:
    """Follows the jobs through their records, so it makes no difference where they run."""

    def __init__(self, tasks: dict[str, Task], finished: Callable[[str], bool], bar: bool) -> None:
        self.tasks, self.finished = tasks, finished
        self.began, self.share = time.monotonic(), 0.0
        self.over = threading.Event()
        self.thread = threading.Thread(target=self._draw if bar else self._print, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self.over.set()
        self.thread.join()

    def look(self) -> str:
        """Bring the tasks up to date, and say how they stand."""
        now, records = time.monotonic(), read_all(RECORDS)
        for name, task in self.tasks.items():
            task.record = records.get(name, task.record)
            ended = "error" in (task.record or {}) or self.finished(name)
            if task.began is None and (ended or task.record is not None):
                task.began = now - TICK / 2
            if task.began is not None and ended and task.seconds is None:
                task.seconds = now - task.began
        tasks = list(self.tasks.values())
        share, left = forecast(tasks, now)
        self.share = min(max(self.share, share), 0.99)  # a bar never goes back
        failed = sum(bool((task.record or {}).get("error")) for task in tasks)
        done = sum(task.seconds is not None for task in tasks)
        running = [task for task in tasks if task.began is not None and task.seconds is None]
        parts = [f"about {duration(left)} left"] if left is not None else []
        parts += [f"step {min(done + 1, len(tasks))} of {len(tasks)}"]
        parts += [f"{failed} failed"] * bool(failed)
        doing = str(min(running, key=lambda task: task.began or 0)) if running else "waiting"
        others = f" and {len(running) - 1} more" if len(running) > 1 else ""
        return f"{', '.join(parts)}: {doing}{others}"

    def _draw(self) -> None:
        from tqdm import tqdm

        layout = "{percentage:3.0f}%|{bar:10}| {desc}"
        with tqdm(total=1, bar_format=layout, dynamic_ncols=True, leave=False) as bar:
            while not self.over.wait(TICK):
                text = self.look()
                bar.n = self.share
                bar.set_description_str(text)

    def _print(self) -> None:
        due = pause(0)
        while not self.over.wait(TICK):
            text, elapsed = self.look(), time.monotonic() - self.began
            if elapsed >= due:
                print(f"[{duration(elapsed)}] {self.share:.0%}, {text}", file=sys.stderr)
                due = elapsed + pause(elapsed)
