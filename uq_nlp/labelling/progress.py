"""How far a job has come."""

from dataclasses import dataclass
from typing import Literal

Stage = Literal["learn", "check", "finish", "done"]
DOING = {
    "learn": "Teaching the model",
    "check": "Checking the model, on a random sample",
    "finish": "Reading what the model cannot be trusted with",
}


@dataclass(frozen=True)
class Progress:
    """A text with copies counts once.

    Attributes:
        stage: "learn", "check", "finish" or "done".
        read: How many texts a person has labelled or skipped.
        left: How many more they will probably read. None until the model has learnt enough to tell.
        total: How many there are.
    """

    stage: Stage
    read: int
    left: int | None
    total: int

    def __str__(self) -> str:
        read = f"{self.read:,} of the {self.total:,} texts"
        if self.stage == "done":
            return f"Done. A person has read {read}."
        left = f"At most {self.total - self.read:,} are left, and the next round will say more"
        if self.left is not None:
            left = f"About {self.left:,} are left" + ", by a guess that improves as it learns" * (self.stage == "learn")
        return f"{DOING[self.stage]}. You have read {read}. {left}."
