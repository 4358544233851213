"""The portions in which a metric receives its input."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, TypeVar, cast

from scopescore.data import Input

Data = TypeVar("Data", bound=Input, covariant=True)
Outcome = TypeVar("Outcome")


class Accumulator(Protocol):
    def add(self, block: "Block[Any]") -> None: ...


Total = TypeVar("Total", bound=Accumulator)


class Block(Generic[Data]):
    """Further frames of both sides, in the same units, axes and frame numbers.

    Blocks arrive in frame order and never split a frame. In a batch call two point sets are one block.
    With masks on either side a block is one frame, already in memory, and a side that lacks the frame is
    empty. A request without a truth has an empty one. The arrays are read-only, because they are the
    caller's own and other metrics read them too.
    """

    def __init__(
        self,
        truth: Data,
        result: Data,
        totals: dict[Hashable, Any] | None = None,
        *,
        whole_truth: bool = False,
    ) -> None:
        self.truth: Data = truth.sealed()
        self.result: Data = result.sealed()
        self.whole_truth = whole_truth
        """Whether this is the first block, and all later ones will have an empty truth."""
        self._totals = {} if totals is None else totals
        self._outcomes: dict[Hashable, Any] = {}
        self._running_outcomes: dict[Hashable, Any] = {}
        self._running_uses = 0

    def shared(self, compute: Callable[..., Outcome], *arguments: Hashable) -> Outcome:
        """`compute(self, *arguments)`, worked out once for all the metrics that ask. Do not change it."""
        key = (compute, arguments)
        if key in self._outcomes:
            outcome = self._outcomes[key]
        elif key in self._running_outcomes:
            outcome = self._running_outcomes[key]
            self._running_uses += 1
        else:
            uses = self._running_uses
            try:
                outcome = compute(self, *arguments)
            except Exception as error:
                outcome = error
            # What draws on an accumulator depends on earlier blocks, so `within` must not pass it on.
            (self._outcomes if uses == self._running_uses else self._running_outcomes)[key] = outcome
        if isinstance(outcome, Exception):
            raise outcome
        return cast(Outcome, outcome)

    def accumulated(self, kind: Callable[..., Total], *arguments: Hashable) -> Total:
        """The request's one `kind(*arguments)`, after it has been given this block exactly once."""
        return cast(Total, self.shared(Block._accumulate, kind, arguments))

    def within(self, totals: dict[Hashable, Any]) -> "Block[Data]":
        """The same frames among other accumulators, without redoing work that needs only these frames."""
        twin = object.__new__(Block)
        vars(twin).update(vars(self), _totals=totals, _running_outcomes={}, _running_uses=0)
        return twin

    def _accumulate(self, kind: Callable[..., Total], arguments: tuple[Hashable, ...]) -> Total:
        self._running_uses += 1
        key = (kind, arguments)
        if key not in self._totals:
            self._totals[key] = kind(*arguments)
        total: Total = self._totals[key]
        total.add(self)
        return total
