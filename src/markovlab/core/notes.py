"""What a reader should know about a result."""

from typing import Self

UNLIKE = "unlike_states"  # the code of the one note that leads its result


class Note(str):
    """A sentence for people, with a `code` for programs, which never match the text.

    Examples
    --------
    >>> note = Note("boundary", "The estimate of a[1,2] is on the boundary.")
    >>> note.code, note.startswith("The estimate")
    ('boundary', True)
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)

    def about(self, subject: str) -> "Note":
        """The same note, said of one part of a larger result."""
        return Note(self.code, f"{subject}: {self}")
