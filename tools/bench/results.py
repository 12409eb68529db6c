"""A measured figure, and how it stands against its target."""

import sys
from dataclasses import dataclass

# Decoders differ in how much they show just before a gap or the end.
COUNT_TOLERANCE = 0.001


@dataclass(frozen=True)
class Target:
    must: float
    aim: float
    unit: str = "x"

    def verdict(self, value: float) -> str:
        sign = 1 if self.aim > self.must else -1
        if sign * value >= sign * self.aim:
            return "aim"
        return "met" if sign * value >= sign * self.must else "MISSED"


@dataclass(frozen=True)
class Result:
    label: str
    value: float
    target: Target | None
    detail: str = ""

    def __str__(self) -> str:
        unit = self.target.unit if self.target else "s"
        verdict = self.target.verdict(self.value) if self.target else ""
        figure = f"{self.value:8.3g} {unit:<2}"
        return f"  {self.label:<34}{figure} {verdict:<7}{self.detail}".rstrip()


def check_counts_agree(
    label: str, ours: int, theirs: int, tolerance: float = COUNT_TOLERANCE
) -> None:
    """A ratio of speeds means nothing unless both did the same work."""
    if abs(ours - theirs) > tolerance * theirs:
        sys.exit(f"{label}: flightpt finds {ours:,} instructions, its peer {theirs:,}")
