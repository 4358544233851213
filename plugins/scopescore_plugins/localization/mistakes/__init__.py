"""Looking for the mistakes that ruin a score silently, from the cheapest test to the dearest."""

from scopescore.data import Input, Points

_CHECKED_KINDS = {"localizations", "unknown"}


def check(truth: Input, result: Input) -> None:
    """Log a warning, with the settings that mend it, for each mistake that the pair shows."""
    if not (isinstance(truth, Points) and isinstance(result, Points) and len(truth) and len(result)):
        return
    if not {truth.source.kind, result.source.kind} <= _CHECKED_KINDS:
        return
    # Settings name their axes, so both sides must have x and y, in the same columns.
    names = truth.axis_names
    if names != result.axis_names or sorted(names) not in (["x", "y"], ["x", "y", "z"]):
        return
    from scopescore_plugins.localization.mistakes.diagnosis import Diagnosis

    Diagnosis(truth, result).warn()
