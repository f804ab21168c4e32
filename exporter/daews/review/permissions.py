"""Which roles may do what. The services, the API's routes and the pages all read these lists.

A person who signs on through a proxy may hold several roles, and acts in the first of a list that they hold.
"""

from collections.abc import Collection

from daews.config.review import ActionName, Governance
from daews.review.errors import ForbiddenError
from daews.store.access.roles import READERS, Actor, Role

Roles = tuple[Role, ...]

READ: Roles = READERS
READ_FLAGS: Roles = tuple(Role)  # the serving app reads them with its ingest token
SEND_DATA: Roles = (Role.INGEST,)

REVIEW_WARNING: Roles = (Role.REVIEWER,)
RECORD_VALIDATION: Roles = (Role.APPROVER, Role.REVIEWER)
AUTHORIZE_ACTION: Roles = (Role.APPROVER, Role.REVIEWER)
AUTHORIZE_CONSEQUENTIAL_ACTION: Roles = (Role.APPROVER,)
REPORT_DEPLOYMENT: Roles = (Role.APPROVER, Role.INGEST)
CLOSE_ACTION: Roles = (Role.APPROVER,)

PAUSE: Roles = (Role.APPROVER, Role.REVIEWER)

PROPOSE_LIVE_REFERENCE: Roles = (Role.REVIEWER, Role.APPROVER)
PROPOSE_REFERENCE_FILE: Roles = (Role.REVIEWER, Role.APPROVER, Role.PROPOSER)
WITHDRAW_REFERENCE: Roles = (Role.REVIEWER, Role.APPROVER)
APPROVE_REFERENCE: Roles = (Role.APPROVER,)
ROLL_BACK_REFERENCE: Roles = (Role.APPROVER,)
APPROVE_ENCODERS: Roles = (Role.APPROVER,)


def to_authorize(action: ActionName, policy: Governance) -> Roles:
    """Returns the roles that may authorize the action under a model's `review` settings."""
    return AUTHORIZE_CONSEQUENTIAL_ACTION if action in policy.consequential else AUTHORIZE_ACTION


def listed(roles: Collection[str]) -> str:
    """Names the roles for a message, such as "reviewer or approver"."""
    return " or ".join(role for role in Role if role in roles)


def require(actor: Actor, *roles: Role) -> None:
    """Raises ForbiddenError unless the actor has one of the roles."""
    if actor.role not in roles:
        raise ForbiddenError(f"{actor.name} has the role {actor.role}; this needs {listed(roles)}")


ANONYMOUS = Actor("anonymous", Role.VIEWER)  # a reader on loopback, who needs no token
