"""A list that could be read only in part."""

from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeVar

from doctor.evidence.failure import Failure, Unavailable

T = TypeVar("T")


class PartialList(list[T]):
    """Tells what it holds, and raises Unavailable rather than tell what it lacks.

    So a loop sees each item and then ends its check as unknown, a search that finds nothing does the same, and no
    count, comprehension or copy can pass for the whole.
    """

    def __init__(self, items: Iterable[T], gap: Failure) -> None:
        super().__init__(items)
        self._gap = gap

    def _refuse(self, *_: object) -> NoReturn:
        raise Unavailable(self._gap)

    def __iter__(self) -> Iterator[T]:
        yield from super().__iter__()
        self._refuse()

    def __bool__(self) -> bool:
        return super().__len__() > 0 or self._refuse()

    def __contains__(self, item: object) -> bool:
        return super().__contains__(item) or self._refuse()

    def __getitem__(self, index: Any) -> Any:
        return self._refuse() if isinstance(index, slice) or not self else super().__getitem__(index)

    __len__ = __eq__ = __ne__ = __add__ = __radd__ = __reversed__ = copy = count = _refuse
