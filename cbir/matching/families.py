"""Sets of pictures that pairs join. SciPy has these too, but takes longer to import than to run."""

from collections.abc import Iterable, Sequence


class Families:
    def __init__(self, pairs: Iterable[Sequence[int]] = ()) -> None:
        self._members: dict[int, list[int]] = {}
        for first, second in pairs:
            self.join(first, second)

    def of(self, picture: int) -> list[int]:
        """Return the picture's family. All its members get the same list."""
        return self._members.setdefault(picture, [picture])

    def are_joined(self, first: int, second: int) -> bool:
        return self.of(first) is self.of(second)

    def join(self, first: int, second: int) -> None:
        smaller, larger = sorted((self.of(first), self.of(second)), key=len)
        if smaller is not larger:
            larger += smaller
            self._members.update(dict.fromkeys(smaller, larger))

    def around(self, pictures: Iterable[int]) -> list[list[int]]:
        """Return the families of these pictures, each once."""
        return list({family[0]: family for family in map(self.of, pictures)}.values())
