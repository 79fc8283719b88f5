"""How a study tells whoever is watching what it is doing."""


class Progress:
    """Hears of a study's progress, and does nothing about it. The commands pass one that draws."""

    def note(self, text: str) -> None:
        """Something that the user should know, such as what was read or left out."""

    def begin(self, name: str, rounds: int) -> None:
        """A run starts."""

    def advance(self, rounds_done: int, accuracy: float) -> None:
        """A round has ended."""
