"""One run of the workflow, from its plan to its answer, in place of Snakemake's account of it."""

import atexit
import contextlib
import csv
import logging
import shutil
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.io import IOFile
from snakemake.logging import logger

from markovlab.core.errors import listing
from markovlab.pipeline import plan, written
from markovlab.pipeline.lifecycle import (
    ANSWER,
    LOGS,
    PARTIAL,
    RECORDS,
    RESULTS,
    WORK,
    name_of,
    read_all,
)
from markovlab.pipeline.meter import Meter, Task

WARNING = RESULTS / "OUT_OF_DATE.txt"
WARNING_TEXT = (
    "The last run could not read its config or its data, so the tables and figures here may not "
    "match them.\nThis file goes when a run can.\n"
)
COSTS = LOGS / "cpu_time.csv"


class Supervisor:
    """Made at the top of the Snakefile. It does nothing in a dry run or in a cluster's job."""

    def __init__(self, workflow: Any) -> None:
        self.workflow, self.folder = workflow, Path.cwd()
        self.config: dict[str, Any] | None = None
        self.manifest: written.Manifest | None = None
        self.meter: Meter | None = None
        self.errors: list[logging.LogRecord] = []
        self.executing = self.stopped = self.ended = False
        asked = workflow.output_settings
        self.verbose = any([asked.verbose, asked.printshellcmds, asked.show_failed_logs])
        self.lock = FileLock(self.folder / ".snakemake" / "markovlab.lock", thread_local=False)
        if workflow.is_main_process and not asked.dryrun:
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.filters.insert(0, self._shows)
            atexit.register(self._at_exit)

    def accept(self, config: dict[str, Any]) -> None:
        """The config and the data have been found good."""
        self.config = config

    def start(self) -> None:
        """Take the folder, clear it of all that is stale, and show the plan and the progress."""
        if not self._take_lock():
            self.ended = True
            sys.exit("Error: another run is at work in this folder. Wait for it, or stop it.")
        if self.workflow.touch:
            return
        for folder in PARTIAL, RECORDS:
            shutil.rmtree(folder, ignore_errors=True)
        RECORDS.mkdir(exist_ok=True)
        dag, jobs = self.workflow.dag, self._jobs()
        due = {name: job for name, job in jobs.items() if dag.needrun(job)}
        written.adopt(lambda path: self.workflow.persistence.metadata(IOFile(path)))
        manifest = written.Manifest()
        tasks = {
            name: Task(
                job.rule.name,
                *plan.describe(job.rule.name, job.wildcards_dict, name),
                before=manifest.entries.get(name, {}).get("seconds"),
            )
            for name, job in jobs.items()
        }
        if not (quiet := bool(self.workflow.output_settings.quiet)):
            _say(self._plan(tasks, due), "")

        self.manifest = manifest
        try:
            self._clear(manifest, jobs, due)
        except OSError as error:
            self.ended = True
            self._settle(manifest)
            sys.exit(f"Error: cannot replace {error.filename}: {error.strerror}. Is it open?")
        if due and not quiet:
            bar = sys.stderr.isatty() and not self.verbose
            self.meter = Meter({x: tasks[x] for x in due}, lambda x: dag.finished(due[x]), bar)

    def end(self, succeeded: bool) -> None:
        """Give the answer and the reports, or the causes of failure."""
        self.ended = True
        if self.meter:
            self.meter.stop()
        if self.workflow.touch:
            return
        records = read_all(RECORDS) if self.manifest else {}
        if self.manifest:
            self._settle(self.manifest)
        if not succeeded:
            return self._explain(records)
        WARNING.unlink(missing_ok=True)
        self._save_costs(records)
        outputs = [Path(path) for job in self._jobs().values() for path in job.output]
        outputs = [path for path in outputs if path.exists()]
        lines = [ANSWER.read_text("utf-8").strip(), ""] if ANSWER in outputs else []
        pages = sorted(path for path in outputs if path.suffix == ".html")
        lines += [f"Report: {page.resolve()}" for page in pages] or ["Done."]
        text = "\n".join(["", *lines])
        print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding), flush=True)

    def _clear(self, manifest: written.Manifest, jobs: dict[str, Any], due: dict[str, Any]) -> None:
        """Of the stages that take part in this run, leave only what is current."""
        stages = {_stage(name) for name in jobs}
        if left := manifest.drop_obsolete(stages, self._is_made):
            _say(f"No longer results of this config, but yours or edited, so kept: {listing(left)}")
        outputs = {Path(path) for job in due.values() for path in job.output}
        asked = {Path(path) for job in jobs.values() for path in job.output}
        beyond = {x: stage for x, stage in manifest.made_from(outputs).items() if x not in asked}
        manifest.protect(outputs)
        manifest.withdraw([*outputs, *(x for x, stage in beyond.items() if stage in stages)])
        if stale := [x for x in beyond if written.is_shown(x) and x.exists()]:
            _say(f"Not asked for, and so out of date after this run: {listing(stale)}")
        WARNING.unlink(missing_ok=True)

    @staticmethod
    def _settle(manifest: written.Manifest) -> None:
        manifest.settle()
        if manifest.moved:
            _say(f"Yours or edited, so moved out of the way: {listing(manifest.moved.values())}")

    def _shows(self, record: logging.LogRecord) -> bool:
        """Whether a message of Snakemake's reaches the screen. Its log file gets them all."""
        if getattr(record, "event", None) == "workflow_started":  # not for --dag, --list, ...
            self.executing = not self.workflow.execution_settings.no_hooks
        if not self.executing:
            return self.verbose or not str(record.msg).startswith("Assuming unrestricted")
        if record.msg == NOTHING_TO_BE_DONE_MSG:
            _say("Everything is up to date.")
            self.end(succeeded=True)
        self.stopped |= str(record.msg).startswith(("Terminating processes", "Will exit after"))
        failure = record.levelno >= logging.ERROR
        if failure and self.manifest:
            self.errors.append(record)
        return self.verbose or (failure and not self.manifest)

    def _at_exit(self) -> None:
        """Snakemake calls no hook if the Snakefile is refused, or if it fails itself."""
        with contextlib.suppress(OSError), contextlib.chdir(self.folder):
            if self.manifest and not self.ended:
                self.end(succeeded=False)
            elif self.config is None and WORK.exists() and self._take_lock():
                manifest = written.Manifest()  # what else is stale cannot be told
                manifest.withdraw(manifest.answers())
                WARNING.write_text(WARNING_TEXT)
                _say("The results of the earlier run are now marked as out of date.")

    def _explain(self, records: dict[str, Any]) -> None:
        if self.stopped:
            return _say("", "The run is unfinished. The same command goes on from here.")
        causes = {name: facts["error"] for name, facts in records.items() if facts.get("error")}
        texts = list(causes.values())
        for record in self.errors:  # jobs that left no cause, as when a cluster refuses or ends one
            if (logs := getattr(record, "log", None)) and name_of(logs[0]) not in causes:
                remark = getattr(record, "rule_msg", None) or ""
                texts += [f"The job {name_of(logs[0])} failed. {remark}".strip()]
                texts += [f"See {Path(x).resolve()}." for x in logs if Path(x).exists()]
        if texts != list(causes.values()) or not texts:
            others = [str(x.msg).strip() for x in self.errors if not hasattr(x, "log")]
            known = ["Exiting because", *causes.values()]
            texts += [text for text in others if not any(words in text for words in known)]
            texts += [
                f"Snakemake's log is {x}." for x in self.workflow.logger_manager.get_logfile()
            ]
        _say("", "Error: " + "\n".join(dict.fromkeys(texts)))

    def _plan(self, tasks: dict[str, Task], due: dict[str, Any]) -> str:
        groups = [x for x in tasks if x in due], [x for x in tasks if x not in due]
        if self._only_a_study():
            study = (self.config or {})["study"]
            return plan.of_study(study, *([tasks[x].title for x in names] for names in groups))
        return plan.of_stages(*([_stage(x) for x in names] for names in groups))

    def _save_costs(self, records: dict[str, Any]) -> None:
        """Save the cost of each job among the logs, and for the papers print that of each stage."""
        rows = [
            (*name.split(".", 1), facts["cpu_seconds"], facts["peak_mb"])
            for name, facts in records.items()
            if "cpu_seconds" in facts
        ]
        if not rows:
            return
        with COSTS.open("w", newline="") as stream:
            header = "stage", "job", "cpu_seconds", "peak_mb"
            csv.writer(stream, lineterminator="\n").writerows([header, *rows])
        if self.meter and not self._only_a_study():
            _say("", f"{'stage':18} jobs  cpu_seconds  peak_mb")
            for stage in dict.fromkeys(row[0] for row in rows):
                *_, seconds, peaks = zip(*(row for row in rows if row[0] == stage), strict=True)
                _say(f"{stage:18} {len(peaks):4} {sum(seconds):12.1f} {max(peaks):8}")

    def _only_a_study(self) -> bool:
        return set(self.config or ()) - {"version", "seed"} == {"study"}

    def _jobs(self) -> dict[str, Any]:
        """The jobs that the targets need, by name, each after those that it waits for."""
        levels = self.workflow.dag.toposorted()
        jobs = (job for level in levels for job in sorted(level, key=lambda job: list(job.log)))
        return {name_of(job.log[0]): job for job in jobs if job.log}

    def _is_made(self, path: str) -> bool:
        return any(rule.is_producer(path) for rule in self.workflow.rules)

    def _take_lock(self) -> bool:
        """The lock ends with this process, however that ends."""
        try:
            self.lock.acquire(blocking=False)
        except Timeout:
            return False
        except (OSError, NotImplementedError):  # some cluster file systems have no locks
            pass
        return True


def _stage(name: str) -> str:
    return name.partition(".")[0]


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)
