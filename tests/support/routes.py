"""Enumerates an application's HTTP routes."""

import re
from uuid import uuid4

from fastapi.routing import iter_route_contexts

from api.http.policy import AccessPolicy


def list_routes(app):
    """Yield each route as "GET /api/devices/{id:uuid}", with its set of access policies."""

    def collect_policies(dependant):
        direct_policies = {dependant.call} if isinstance(dependant.call, AccessPolicy) else set()
        return direct_policies.union(*map(collect_policies, dependant.dependencies))

    for route in iter_route_contexts(app.routes):
        dependant = getattr(route, "dependant", None)
        for method in getattr(route, "methods", None) or ["ANY"]:
            yield f"{method} {route.path}", collect_policies(dependant) if dependant else set()


def fill_path_parameters(path):
    return re.sub(r"{.*?}", str(uuid4()), re.sub(r"{(number|\w+:int)}", "2", path))
