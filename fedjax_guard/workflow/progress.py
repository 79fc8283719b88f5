"""How a study tells whoever is watching what it is doing."""


class Progress:
    """Hears of a study's progress, and does nothing about it. The commands pass one that draws."""

    def note(self, text: str) -> None:
        """Something that the user should know, such as what was read or left out."""

    def work(self, what: str, done: int, total: int | None, status: str = "") -> None:
        """Some job, such as a download or a run's rounds, has got this far."""
