from __future__ import annotations

import functools
import inspect
from time import monotonic_ns
from typing import Any, Callable, TypeVar, cast

from profcoord._ring import LANE_RECORDS, RECORD, RECORD_SIZE, SPAN, TEXT_SIZE, pen, write

Function = TypeVar("Function", bound=Callable[..., Any])

_pack_into = RECORD.pack_into


class span:
    """Times a block, or each call of a function, and shows it on the timeline.

        with profcoord.span("load", shard=3):
            ...

        @profcoord.span("step")
        def step(batch): ...

    Attributes become text at once. An exception adds its type, as `error`.
    """

    __slots__ = ("_start_ns", "_text")

    def __init__(self, name: str, /, **attributes: object) -> None:
        if type(name) is not str:
            if callable(name):
                raise TypeError('a span needs a name: write @profcoord.span("name")')
            name = str(name)
        for key in attributes:
            try:
                name = f"{name}\0{key}={attributes[key]}"
            except Exception:
                name = f"{name}\0{key}=?"
        self._text = name

    def __enter__(self) -> span:
        self._start_ns = monotonic_ns()
        return self

    def __exit__(self, kind: type[BaseException] | None, _error: object, _trace: object) -> None:
        end_ns, text = monotonic_ns(), self._text
        if kind is not None and kind is not GeneratorExit:
            text = f"{text}\0error={kind.__name__}"
        # The usual case of write(), at half its cost.
        try:
            memory, numbers, origin, _ = pen.parts
            data = text.encode()
        except (AttributeError, UnicodeError):
            return write(SPAN, self._start_ns, end_ns, text)
        if len(data) > TEXT_SIZE:
            return write(SPAN, self._start_ns, end_ns, text)
        number = next(numbers)
        at = (number - 1) % LANE_RECORDS * RECORD_SIZE
        _pack_into(memory, at, self._start_ns, end_ns, origin, data, number)

    def __call__(self, function: Function) -> Function:
        text = self._text

        def call(*arguments: Any, **keywords: Any) -> Any:
            with span(text):
                return function(*arguments, **keywords)

        async def wait(*arguments: Any, **keywords: Any) -> Any:
            with span(text):
                return await function(*arguments, **keywords)

        def iterate(*arguments: Any, **keywords: Any) -> Any:
            with span(text):
                return (yield from function(*arguments, **keywords))

        if inspect.isasyncgenfunction(function):
            raise TypeError("a span cannot decorate an async generator: use `with` inside it")
        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = iterate
        return cast(Function, functools.wraps(function)(wrapper))
