"""A person as a row of a roster or grade sheet describes them."""

from dataclasses import dataclass

from autograder.lms.names import name_key


@dataclass(frozen=True)
class Person:
    """What one row says. `pairing` finds out which of the course's students this is."""

    login: str = ""
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    number: str = ""  # the institution's student number
    user_id: str = ""  # what the LMS knows them by, the same all term
    participant: str = ""  # what the LMS knows them by in one assignment alone

    @property
    def name(self) -> str:
        """Their name, in the form in which names are compared."""
        return name_key(f"{self.first_name} {self.last_name}")

    def __str__(self) -> str:
        name = f"{self.first_name} {self.last_name}".strip()
        return name or self.login or self.email or self.number or self.user_id or self.participant
