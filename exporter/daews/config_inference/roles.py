"""Keeps track of the columns that have no role yet, and of why others are left out."""

from dataclasses import dataclass, field

from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.overrides import flag_column
from daews.ingest.input_table import InputTable


@dataclass
class ColumnRoles:
    parsed: InputTable
    profiles: dict[str, ColumnProfile]
    taken: set[str] = field(default_factory=set)
    reasons: dict[str, str] = field(default_factory=dict)  # It says why each column is left out.

    @property
    def free(self) -> list[ColumnProfile]:
        used = self.taken | self.reasons.keys()
        return [profile for name, profile in self.profiles.items() if name not in used]

    @property
    def left_out(self) -> list[tuple[ColumnProfile, str]]:
        names = self.reasons.keys() - self.taken
        return [(profile, self.reasons[name]) for name, profile in self.profiles.items() if name in names]

    def named(self, flag: str, value: str) -> ColumnProfile | None:
        """Returns the column that a flag names, or None if its value is `none`."""
        return self.profiles.get(flag_column(flag, value, self.parsed) or "")

    def take(self, *chosen: ColumnProfile | None) -> None:
        self.taken.update(profile.name for profile in chosen if profile)
