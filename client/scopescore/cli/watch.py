"""`scopescore watch`."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scopescore.cli import options
from scopescore.cli.presentation import present
from scopescore.cli.terminal import complain, exit_status, reporting
from scopescore.cli.updates import show_fault, show_line, show_update
from scopescore.errors import InputError

if TYPE_CHECKING:
    from scopescore.session import LiveSession
    from scopescore.watching.following import Arrival, Follower

_POLL_SECONDS = 0.05


def _seconds(text: str) -> Any:
    return typer.Option(min=0, metavar="SECONDS", help=text)


@options.given(options.backend)
def watch(
    backend: Any,
    inputs: Annotated[
        list[str], typer.Argument(metavar="[TRUTH] FOLDER", help="FOLDER may end in a quoted pattern.")
    ],
    metrics: options.Metrics = None,
    settings: options.Settings = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of strict JSON for each file.")
    ] = False,
    frames: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N files.")] = None,
    idle: Annotated[float | None, _seconds("Stop when nothing has been written for so long.")] = None,
    settle: Annotated[float, _seconds("How long a file must stay the same before it is read.")] = 0.5,
    patience: Annotated[float, _seconds("How long an incomplete file holds up the later ones.")] = 30,
    threads: options.Threads = None,
    tags: options.Tags = None,
) -> None:
    """Score each frame as it is written into a folder. Ctrl-C gives the final scores."""
    from scopescore.readers.location import at_home
    from scopescore.watching.following import TRACK_TABLE, Follower
    from scopescore.watching.frames import frame_reader

    (truth, place), parameters = options.truth_and_result(inputs), options.grouped_assignments(settings)
    reading = parameters.pop("result", {})
    # A table gets its frame from its name only after it is read, so the session applies the shift.
    if "frame_shift" in reading:
        parameters["result"] = {"frame_shift": reading.pop("frame_shift")}
    read = frame_reader(backend, metrics, parameters, reading)
    follower = Follower(at_home(place), read, reading.get("by_name") is True, settle, patience)
    extras = {"threads": threads} | options.on_server(backend, tags=tags)
    with reporting() as progress:
        with backend.live(truth, metrics, parameters, **extras) as session:
            with _interruptible() as interrupted:
                complain("watching", f"{place}; Ctrl-C gives the final scores")
                faults = _follow(follower, session, as_json, frames, idle and max(idle, settle), interrupted)
            scores = session.finish()
        # --frames ends the run before the program has had time to write its tracks.
        expected = "ctc" in scores and follower.count == frames and not interrupted
        if not faults and _has_tracks(follower, expected, patience):
            # Tracks change the default metrics and what the labels mean, so the frames are scored anew.
            given = options.grouped_assignments(settings)
            given.get("result", {}).pop("axes", None)
            try:
                scores = backend.score(truth, place, metrics, given, progress=progress, **extras)
            except InputError as error:
                show_fault(TRACK_TABLE, error, as_json)
                faults.append(TRACK_TABLE)
    if as_json:
        show_line({"final": scores.to_dict(), "faults": faults})
    else:
        present(scores, as_json=False)
    errors = [score.error for score in scores.values() if score.error]
    if faults:
        complain(
            "error", f"the final scores are not those of the folder as it is now: see {', '.join(faults[:5])}"
        )
    if faults or errors:
        raise typer.Exit(min(map(exit_status, errors), default=2))


def _follow(
    follower: "Follower",
    session: "LiveSession",
    as_json: bool,
    most: int | None,
    idle: float | None,
    interrupted: list[int],
) -> list[str]:
    """Score files until it is time to stop. Gives those that were refused, or that changed afterwards."""
    faults: list[str] = []
    next_check, ended = 0.0, False
    while not ended:
        start = time.monotonic()
        quiet = idle is not None and start >= follower.active + idle
        for arrival in follower.poll(last_chance=quiet):
            if not _score(arrival, session, as_json):
                faults.append(arrival.path.name)
            if follower.count == most or interrupted:
                break
        ended = follower.count == most or bool(interrupted) or (quiet and not follower.waiting)
        if ended or (start := time.monotonic()) >= next_check:
            for name in follower.changed():
                problem = "it changed after it was read, so its scores are wrong; score the folder again"
                show_fault(name, InputError("FILE_CHANGED", problem), as_json)
                faults.append(name)
            # This looks at every file so far, and is to take little of the time.
            next_check = start + max(0.5, 20 * (time.monotonic() - start))
        time.sleep(0 if ended else _POLL_SECONDS)
    if follower.count != most and (waiting := follower.waiting):
        complain("warning", f"{len(waiting)} file(s) were not scored, beginning with {waiting[0]}")
    return list(dict.fromkeys(faults))


def _has_tracks(follower: "Follower", expected: bool, patience: float) -> bool:
    """Whether a complete track table has come for the very frames that were scored."""
    deadline, state = time.monotonic() + patience, follower.tracks()
    if state == "absent" and expected:
        complain("waiting", f"up to {patience:g} s for the track table; Ctrl-C gives the scores without it")
    with _interruptible() as interrupted:
        while state == "incomplete" or (state == "absent" and expected):
            if interrupted or time.monotonic() >= deadline:
                complain("warning", f"the track table is {state}, so the final scores are without it")
                break
            time.sleep(_POLL_SECONDS)
            state = follower.tracks()
    return state == "complete"


def _score(arrival: "Arrival", session: "LiveSession", as_json: bool) -> bool:
    name = arrival.path.name
    try:
        if isinstance(arrival.data, InputError):
            session.skip()
            raise arrival.data
        update = session.add(arrival.data)
    except InputError as error:
        show_fault(name, error, as_json)
        return False
    show_update(name, update, as_json)
    return True


@contextmanager
def _interruptible() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM, so that no frame is cut short. A second signal acts as usual."""
    received: list[int] = []

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    earlier = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()
