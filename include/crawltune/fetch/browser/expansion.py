"""Makes a page that has settled show the rest: scrolls its lists, presses "load more", and opens its folds."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Protocol

from crawltune.config.table import Rendering
from crawltune.model.values import Json
from crawltune.parse.extract.growth import asks_for_more, may_act

PATIENCE = 2.5  # seconds after the last news, for which timers and changes of the page are waited for
LAST_LOOK = 3.0  # seconds in which a page must answer once its time is up
_LINGER = 0.5  # seconds for which a page that has grown may seem at its end, and go on
_IN_VAIN = 2  # presses in a row on controls of one kind, after which the others are left alone
_PLACEHOLDER = 40  # characters. A fold with more has its content already
_OUT_OF_TIME = "its time was up (render.expand.timeout)"
_OUT_OF_STEPS = "its steps were used up (render.expand.steps)"


class Gate(Protocol):
    last_news: float
    is_shut: bool
    hindrance: str | None

    def forget_repeats(self) -> None: ...


class Traffic(Protocol):
    requests: int

    @property
    def is_busy(self) -> bool: ...


class Expanded(NamedTuple):
    html: str | None = None  # if the page has gained by it
    cut: str | None = None  # why it may have more


@cache
def _script() -> str:
    record, expand = (files(__package__).joinpath(name).read_text("utf-8") for name in ("record.js", "expand.js"))
    return f"void __crawltune.extend((page) => ({expand})(page, ({record})(page)))"


class Expansion:
    def __init__(
        self, evaluate: Callable[[str], Awaitable[Any]], traffic: Traffic, gate: Gate, rendering: Rendering
    ) -> None:
        self._evaluate = evaluate
        self._traffic = traffic
        self._gate = gate
        self._rendering = rendering
        self._steps = 0
        self._in_vain = Counter[tuple[str, bool]]()
        self._has_grown = False
        self._is_over = False
        self._cut: str | None = None

    async def _call(self, function: str, *arguments: object) -> Any:
        return await self._evaluate(f"__crawltune.more.{function}(...{json.dumps(arguments)})")

    async def note(self) -> None:
        """Before the page gets more data, for which it may drop rows."""
        await self._call("note")

    async def _settle(self) -> Json:
        """A request that waits for its host's delay keeps the page busy, so that is never taken for the end."""
        start = time.monotonic()
        while True:
            while self._traffic.is_busy:
                await asyncio.sleep(0.005)
            before = self._traffic.requests
            is_patient = time.monotonic() - max(start, self._gate.last_news) < PATIENCE
            is_still = await self._call("rest", is_patient)
            if is_still and not (is_patient and self._traffic.requests > before) and not self._traffic.is_busy:
                outcome: Json = await self._call("outcome")
                return outcome

    async def _move(self, function: str, *arguments: object) -> Json | None:
        """After the last step, moves go on with the gate shut, only to learn whether the page has more."""
        self._gate.is_shut = self._steps >= self._rendering.expand_steps
        before = self._traffic.requests
        if await self._call(function, *arguments) is False:
            return None
        outcome = await self._settle()
        if outcome["hasSkipped"]:
            await self._call("scrollBack")
            outcome = await self._settle()
        outcome["hasAsked"] = self._traffic.requests > before
        # Passing over rows that the page has already is no step.
        is_step = outcome["hasAsked"] or (outcome["hasGained"] and outcome["isAtEnd"])
        if is_step and self._gate.is_shut:
            self._cut = _OUT_OF_STEPS
        elif outcome["hasGained"]:
            self._has_grown = True
            self._gate.forget_repeats()
        self._steps += is_step
        self._is_over = bool(self._cut or outcome["hasLeft"])
        return outcome

    async def _scroll(self) -> bool:
        outcome = await self._move("scroll")
        return bool(outcome and (outcome["hasGained"] or outcome["hasMore"]))

    def _choose(self, controls: list[Json]) -> tuple[int, tuple[str, bool], bool] | None:
        """A list is finished before a fold is opened, since a tab may take it away."""
        folds = []
        for place, control in enumerate(controls):
            folded = control["folded"]
            kind = control["kind"], bool(folded)
            if self._in_vain[kind] >= _IN_VAIN or (folded or 0) > _PLACEHOLDER:
                continue
            is_wanted = folded is not None or asks_for_more(control["label"], control["names"])
            if is_wanted and not (may_act(control["label"]) or may_act(control["title"])):
                if folded is None:
                    return place, kind, False
                folds.append((place, kind, True))
        return folds[0] if folds else None

    async def _press(self) -> bool:
        """Until a press brings something."""
        while not self._is_over and (chosen := self._choose(await self._call("controls"))):
            place, kind, is_fold = chosen
            outcome = await self._move("press", place, is_fold)
            if outcome and outcome["hasGained"]:
                del self._in_vain[kind]
                return True
            self._in_vain[kind] += not (outcome and outcome["hasAsked"])
        return False

    async def _goes_on(self) -> bool:
        """A list may ignore scrolling for a moment after it has grown, or keep its button disabled."""
        if not self._has_grown or self._is_over:
            return False
        await asyncio.sleep(_LINGER)
        return await self._scroll() or await self._press()

    async def run(self, longest: int) -> Expanded:
        """Raises TimeoutError if the page hangs."""
        await asyncio.wait_for(self._evaluate(_script()), LAST_LOOK)
        try:
            async with asyncio.timeout(self._rendering.expand_timeout):
                while not self._is_over and (await self._scroll() or await self._press() or await self._goes_on()):
                    pass
        except TimeoutError:
            self._cut = _OUT_OF_TIME
        html = None
        if self._has_grown:
            html = await asyncio.wait_for(self._call("take", self._cut == _OUT_OF_STEPS, longest), LAST_LOOK)
        return Expanded(html, self._cut or self._gate.hindrance)
