"""Decides which open warnings a reference version explains. Only those end when it comes into force."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daews.episodes.episode import Episode, Finding
from daews.layers.registry import layer_of_episode
from daews.references import tuning
from daews.references.distributions import Distributions
from daews.references.versions import ReferenceVersion
from daews.review.episode_kinds import may_be_intended


@dataclass(frozen=True)
class ReferenceChange:
    """The step from the version in force to another."""

    current: ReferenceVersion
    version: ReferenceVersion
    compare: Callable[[str, str], Distributions | None]  # the two versions' rows, by cohort and column

    def explains(self, episode: Episode) -> bool:
        version, layer = self.version, layer_of_episode(episode)
        if version.key == self.current.key:  # the rows stay, as in a recalibration
            return False
        if layer and not layer.has_own_rows:
            return version.layer is None and self._changes_outcomes
        if version.layer != (layer.name if layer else None) or episode.level == 4:
            return False
        if version.state != "retired" and episode.id == version.warning:
            return True
        if episode.kind == "quality" and not may_be_intended(episode):
            is_new_category = all(finding.signal == "unseen" for finding in episode.evidence)
            return is_new_category and self._replaces_rows
        leading = [each for each in episode.evidence if each.feature == episode.evidence[0].feature]
        if episode.segment or not leading:
            return self._replaces_rows
        return all(map(self._follows, leading))

    @property
    def _changes_outcomes(self) -> bool:
        version = self.version
        learns_from = version.version if version.teaches_outcomes else version.outcomes_from
        return learns_from not in (None, self.current.outcomes_from)

    @property
    def _replaces_rows(self) -> bool:
        """It does not if the two versions have the same rows, with only some features moved."""
        version, current = self.version, self.current
        is_moved = bool(version.moves or current.moves) and version.anchor == current.anchor
        return not (is_moved and version.rows == current.rows)

    def _follows(self, finding: Finding) -> bool:
        """Whether the reference moves about as the finding's column has."""
        compared = self.compare(finding.cohort, finding.feature) if finding.feature else None
        if compared is None:  # no single column shows this change, as with the mix of cohorts
            return self._replaces_rows
        effect = finding.effect or np.inf  # a gross break has no size
        if finding.effect and compared.shift and compared.shift / finding.effect < -tuning.EXPLAINED_SHARE:
            return False
        wanted = tuning.EXPLAINED_SHARE * tuning.DISTANCE_PER_SD * abs(effect)
        return bool(compared.distance >= np.clip(wanted, *tuning.EXPLAINING_DISTANCES))
