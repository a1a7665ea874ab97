"""The plan, and the estimate of the time left."""

from pathlib import Path

import pytest

from markovlab.core.progress import map_batches, told_to
from markovlab.pipeline import launch, lifecycle, plan
from markovlab.pipeline.config import load
from markovlab.pipeline.meter import Task, forecast


def task(kind="fit", size=1, before=None, **state):
    return Task(kind, kind, size, before, **state)


@pytest.mark.parametrize(
    ("tasks", "share", "left"),
    [
        ([task(began=0)], 0, None),
        ([task(began=0, before=40)], 0.25, 30),
        ([task(began=0, before=40, record={"count": ["tests", 1, 10, 10.0]})], 0.1, 90),
        ([task(began=0, seconds=10), task(), task("test", size=3)], 0.2, 40),
        ([task(began=0, seconds=10), task(began=0, seconds=10), task(), task()], 0.5, 10),
        ([task(began=0, before=1)], 0.8, 2.5),
    ],
    ids=["unknown", "as before", "counted", "as its like", "on two cores", "overdue"],
)
def test_the_time_left_after_ten_seconds(tasks, share, left):
    assert forecast(tasks, now=10) == pytest.approx((share, left))


def test_a_job_is_seen_to_move_through_its_record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = []

    def look():
        seen.append(str(task("testing", record=lifecycle.read_all(lifecycle.RECORDS)["s.job"])))

    with lifecycle.recording(Path("s/job.log")) as update:
        for _ in lifecycle.counted("ab", "tests"):
            with told_to(lambda count: (update(batches=count), look())):
                map_batches(len, 10, 5, "draws")
    assert seen[5:] == [
        "testing (tests: 1 of 2; draws: 5 of 10)",
        "testing (tests: 1 of 2; draws: 10 of 10)",
        "testing (tests: 1 of 2)",
    ]


def test_the_plan_names_animals_models_tests_and_steps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch.init(Path())
    study = load(Path("config.yaml"))["study"]
    text = " ".join(plan.of_study(study, ["fitting m"], ["reading the data"]).split())
    for words in [
        "12 files; the sample sheet lists 12 animals",
        "by genotype: control (6), mutant (6)",
        "2 hidden states, seen through step and angle",
        "whether the groups differ in any way",
        "Up to date: reading the data To do: fitting m",
    ]:
        assert words in text
