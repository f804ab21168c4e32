"""Reads the identity that a trusted single sign-on proxy puts into headers."""

import hmac
import re
from collections.abc import Mapping

from fastapi import HTTPException, Request

from daews.config.review import Proxy
from daews.review.actions.webhook import read_secret
from daews.store.access.roles import Role
from daews.store.access.tokens import NAME, TokenHolder

SECRET_HEADER = "X-Daews-Proxy-Secret"


class SignOn:
    def __init__(self, proxy: Proxy, environment: Mapping[str, str]) -> None:
        self._proxy = proxy
        self._secret = read_secret(proxy.secret_env, environment, "sso").encode()

    def holder(self, request: Request, *wanted: Role) -> TokenHolder | None:
        """Returns the person, in the first wanted role that their groups give, or else in their highest."""
        headers = request.headers
        if not hmac.compare_digest(headers.get(SECRET_HEADER, "").encode("latin-1"), self._secret):
            return None
        # Of two headers, one came from the client, through a proxy that appends where it should replace.
        users = headers.getlist(self._proxy.user_header)
        groups = headers.getlist(self._proxy.groups_header)
        name = users[0].encode("latin-1").decode(errors="replace") if len(users) == 1 else ""
        if len(groups) > 1 or not re.fullmatch(NAME, name.replace("'", "")):
            raise HTTPException(401, f"the proxy must set {self._proxy.user_header}, and the groups, once")
        member_of = {group.strip() for group in "".join(groups).split(",")}
        granted = {Role(role) for role, names in self._proxy.roles.items() if member_of & set(names)}
        for role in (*wanted, Role.APPROVER, Role.REVIEWER, Role.VIEWER):
            if role in granted:
                return TokenHolder(name, role)
        raise HTTPException(403, f"{name} is in no group that `sso.roles` lists")
