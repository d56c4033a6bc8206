"""Small helpers for lists, which the pages of the results share."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def unique(items: Iterable[Key]) -> list[Key]:
    """Each item once, in the order in which they first occur."""
    return list(dict.fromkeys(items))


def joined(words: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def with_commas(*texts: str) -> str:
    """Such as "a, b, c". Empty texts are left out."""
    return ", ".join(text for text in texts if text)


def counted(count: int, noun: str) -> str:
    """Such as "1 seed" or "3 seeds"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def stretches(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last number of each unbroken run."""
    found: list[tuple[int, int]] = []
    for number in sorted(numbers):
        if found:
            first, last = found[-1]
            if number == last + 1:
                found[-1] = (first, number)
                continue
        found.append((number, number))
    return found
