"""Fair turns at a limited number of slots."""

import asyncio
from collections import Counter, deque


class Lane:
    """A free slot goes to the waiting group that holds fewest.

    A group that holds none gets one even if all are taken, so that no flood of long jobs can starve it.
    """

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def enter(self, group: str) -> None:
        if not self._waiting and self._has_room(group):
            self._held[group] += 1
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(group, deque()).append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave(group)
            raise

    def leave(self, group: str) -> None:
        self._held[group] -= 1
        self._admit()

    def _has_room(self, group: str) -> bool:
        return not self._held[group] or self._held.total() < self._slots

    def _admit(self) -> None:
        while self._waiting:
            group = min(self._waiting, key=self._held.__getitem__)
            if not self._has_room(group):
                return
            # Taking the queue out and putting it back sends the group behind its equals.
            queue = self._waiting.pop(group)
            if not (turn := queue.popleft()).done():
                self._held[group] += 1
                turn.set_result(None)
            if queue:
                self._waiting[group] = queue
