"""The warnings and notes of many scores, each told once."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from scopescore.events import Event
from scopescore.report.tables import some
from scopescore.scores import Scores

_MOST_MESSAGES = 30
_FAILURES = ("metric_failed", "metric_crashed")
"""Events that only repeat a score's `error`."""


def warnings(
    named: Mapping[str, Scores],
    failures: Iterable[str] = (),
    reworded: Callable[[str, str], str] = lambda text, name: text,
) -> list[str]:
    texts = {
        name: [f"{metric} failed: {score.error.message}" for metric, score in scores.items() if score.error]
        + told(scores.logs, ("warning", "error"))
        for name, scores in named.items()
    }
    return _first(list(failures)) + _each_once(
        {name: [reworded(text, name) for text in own] for name, own in texts.items()}
    )


def notes(named: Mapping[str, Scores]) -> list[str]:
    return _each_once({name: told(scores.logs, ("info",)) for name, scores in named.items()})


def told(events: Iterable[Event], levels: Sequence[str]) -> list[str]:
    """The events of these levels that are meant for people, with the input or metric that they are about."""
    texts = []
    for event in events:
        text = event.get("message", event["event"] * (event["level"] != "info"))
        if text and event["level"] in levels and event["event"] not in _FAILURES:
            about = event.get("input") or event.get("metric") or ""
            texts.append(text if about in text else f"{about}: {text}")
    return list(dict.fromkeys(texts))


def _each_once(texts: Mapping[str, list[str]]) -> list[str]:
    """A text that not all have says whose it is."""
    owners: dict[str, list[str]] = {}
    for name, own in texts.items():
        for text in own:
            owners.setdefault(text, []).append(name)
    return _first(
        [text if len(own) == len(texts) else f"{some(own)}: {text}" for text, own in owners.items()]
    )


def _first(texts: list[str]) -> list[str]:
    more = len(texts) - _MOST_MESSAGES
    return texts[:_MOST_MESSAGES] + [f"{more:,} more are left out."] * (more > 0)
