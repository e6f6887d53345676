"""Which objects a variable may hold, so that a change through one name is seen through another."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

from jupyter_wes.syntax.steps import ANY_FIELD

_T = TypeVar("_T")
_MOST_OBJECTS = 32


class Object(NamedTuple):
    """`root` says where it came from. With a `field`, it is that part of the root, or something inside the part."""

    root: Hashable
    field: str = ""


class Held(NamedTuple):
    """A value is one of `own`, lies inside the `wholes`, and has the objects of `inner` in those fields."""

    own: tuple[Object, ...] = ()
    wholes: tuple[Object, ...] = ()
    inner: tuple[tuple[str, Object], ...] = ()

    @property
    def seen(self) -> tuple[Object, ...]:
        """Those whose change shows to a reader. One column of a frame does not show a change of another."""
        return (*self.own, *(one for _, one in self.inner))

    @property
    def changed(self) -> tuple[Object, ...]:
        return (*self.own, *self.wholes, *(Object(one.root) for one in self.own if one.field))

    def part(self, field: str) -> "Held":
        inside = [one for key, one in self.inner if key == field or ANY_FIELD in (key, field)]
        own = [Object(one.root, one.field or field) for one in self.own]
        return Held(_few([*inside, *own]), _few(self.changed))

    def holding(self, field: str, content: "Held") -> "Held":
        return self._replace(inner=_few([*self.inner, *((field, one) for one in content.seen)]))


def any_of(values: Iterable[Held]) -> Held:
    own, wholes, inner = zip(Held(), *values, strict=True)
    return Held(*(_few(one for group in groups for one in group) for groups in (own, wholes, inner)))


def _few(items: Iterable[_T]) -> tuple[_T, ...]:
    """The latest of them: a list that every cell adds to must not make each step dearer than the last."""
    return tuple(dict.fromkeys(items))[-_MOST_OBJECTS:]
