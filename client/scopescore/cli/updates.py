"""What `watch` prints while it follows a folder."""

import json
from typing import TYPE_CHECKING, Any

from scopescore.cli.standings import brief
from scopescore.cli.terminal import complain, show
from scopescore.errors import InputError

if TYPE_CHECKING:
    from scopescore.scores import Scores, Update

_VALUES_SHOWN = 4


def show_update(name: str, update: "Update", as_json: bool) -> None:
    if as_json:
        scores = {"frame": update.frame.to_dict(), "total": update.total.to_dict()}
        show_line({"file": name, "first": update.first, "last": update.last} | scores)
        return
    numbers = (
        f"frame {update.first}" if update.first == update.last else f"frames {update.first}-{update.last}"
    )
    show(f"{numbers} ({name})", bold=True)
    for metric in {**update.frame, **update.total}:
        show(f"  {metric}: {_values(update.frame, metric)}  |  so far: {_values(update.total, metric)}")


def show_fault(name: str, error: InputError, as_json: bool) -> None:
    complain("error", f"{name}: {error.message} [{error.reason}]")
    if as_json:
        show_line({"file": name, "error": error.to_dict()})


def show_line(data: dict[str, Any]) -> None:
    print(json.dumps(data, allow_nan=False), flush=True)


def _values(scores: "Scores", metric: str) -> str:
    """The values that tell good from bad, of which the counts are only the makings."""
    if metric not in scores:
        return "-"
    score = scores[metric]
    if score.error:
        return f"failed [{score.error.reason}]"
    measures = [name for name, value in score.values.items() if not isinstance(value, int)]
    texts = [
        f"{name} undefined"
        if value is None
        else f"{name} {brief(value)} {score.units.get(name, '')}".rstrip()
        for name in (measures or list(score.values))[:_VALUES_SHOWN]
        for value in [score.values[name]]
    ]
    return ", ".join(texts)
