"""`scopescore.sweep`."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scopescore import work
from scopescore.comparison.judge import Judge
from scopescore.errors import InputError, ScopescoreError
from scopescore.plugin.registry import Registry
from scopescore.readers.location import at_home
from scopescore.sweeps import records
from scopescore.sweeps.data import Data
from scopescore.sweeps.outcomes import outcomes
from scopescore.sweeps.plan import Plan, blaming, faulty
from scopescore.sweeps.results import Sweep, Trial, label, trial_table
from scopescore.sweeps.trials import Trials
from scopescore.writers import save_table

if TYPE_CHECKING:
    from scopescore.remote.client import Remote

TABLE, SUMMARY = "trials.csv", "sweep.json"
_MARK = "trials/.scopescore"
"""Tells a sweep's folder from one in which the user keeps trials of their own."""


def sweep(
    plan: str | PathLike[str] | Mapping[str, Any],
    *,
    retry: bool = False,
    remote: "Remote | None" = None,
    dask: str | None = None,
    threads: int | None = None,
    progress: work.Watcher | None = None,
    registry: Registry | None = None,
) -> Sweep:
    """Run a program for every combination of a plan's settings, score each output, and name the best.

    Trials that an earlier call finished are not run again, unless what they depend on has changed.

    Args:
        plan: a TOML file, whose paths are relative to it; or the same as a mapping.
        retry: run the trials that failed earlier once more.
        remote: a server to score on, from `connect`.
        dask: the address of a Dask scheduler whose workers run the program.
        threads: at most this many for scoring and for degrading images.

    Raises:
        InputError: the plan or its data are at fault. A trial that fails raises nothing.
    """
    if isinstance(plan, Mapping):
        checked, directory = Plan.parse(plan), Path.cwd()
    else:
        checked, directory = Plan.read(Path(plan)), Path(plan).absolute().parent
    judge = Judge(remote, registry)
    with blaming("by"):
        judge.check_rankable(checked.by)
    with blaming("metrics"):
        judge.check_known(checked.metrics)
    output = (directory / at_home(checked.output)).resolve()
    with work.limit(threads, progress):
        data_sets = [Data(name, checked, directory, judge) for name in checked.data]
        planned = Trials(checked, directory, output, data_sets, runs_here=not dask)
        with _writing(output), _executor(dask, checked.jobs) as executor:
            _claim(output, data_sets)
            trials = _run(planned, executor, retry, output)
    frames = {data.name: data.tuning_frame for data in data_sets if data.tuning_frame is not None}
    found, ranking = outcomes(judge, trials, checked.by, frames)
    keys = [checked.by, *(key for outcome in found for key in outcome.values)]
    done = Sweep(
        trials=trials,
        outcomes=found,
        ranking=ranking,
        best=next((each for each in found if label(each.parameters) in ranking.order[:1]), None),
        tuning_frames=frames,
        declared={key: judge.declared(key) for key in keys},
        plan=checked.model_dump(mode="json"),
        output=output,
    )
    with _writing(output):
        records.save(output / SUMMARY, done.to_dict())
    return done


def _run(planned: Trials, executor: Executor, retry: bool, output: Path) -> list[Trial]:
    """All trials in the plan's order. The table is kept up to date meanwhile."""
    done: dict[str, Trial] = {}
    data_of = {job.id: job.data for job in planned.jobs}
    waiting, due = Counter(data_of.values()), 0.0

    def save() -> list[Trial]:
        if trials := [done[id] for id in data_of if id in done]:
            save_table(trial_table(trials), output / TABLE, overwrite=True)
        return trials

    try:
        with closing(planned.finished(executor, retry)) as finished:
            for trial in finished:
                done[trial.id] = trial
                waiting[data := data_of[trial.id]] -= 1
                if not waiting[data]:
                    data.release()
                if not trial.reused and (start := time.monotonic()) >= due:
                    # A spreadsheet may hold the table open; only the last save must succeed.
                    with suppress(InputError):
                        save()
                    # However long the table grows, saving it takes a small share of the time.
                    due = start + 20 * (time.monotonic() - start)
    finally:
        trials = save()
    return trials


def _claim(output: Path, data_sets: list[Data]) -> None:
    """Make sure that the sweep writes over nothing but its own files."""
    for data in data_sets:
        if data.images and data.images.is_dir() and output.is_relative_to(data.images.resolve()):
            raise faulty("output", f"it lies within the images of {data.name}, which must stay as they are")
    if not (output / _MARK).exists():
        for name in (TABLE, SUMMARY, "degraded"):
            if (output / name).exists():
                raise faulty("output", f"{output / name} is there already, and not from a sweep")
    (output / "trials").mkdir(parents=True, exist_ok=True)
    (output / _MARK).touch()


@contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError("UNWRITABLE", f"cannot write to {output}: {error.strerror or error}") from None


@contextmanager
def _executor(dask: str | None, jobs: int) -> Iterator[Executor]:
    if not dask:
        with ThreadPoolExecutor(jobs) as executor:
            yield executor
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "DASK_MISSING", "a cluster needs Dask: pip install '.[dask]' in scopescore's folder"
        ) from None
    try:
        client = Client(dask, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ScopescoreError(
            "CLUSTER_UNAVAILABLE", f"cannot reach a Dask scheduler at {dask}: {error}"
        ) from None
    with client:
        yield client.get_executor(pure=False)
