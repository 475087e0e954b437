"""Routes for objects, call routes, diffs and blame as of any change or time."""

from typing import Annotated
from uuid import UUID

from fastapi import Depends, Path, Query

from api.http.parameters import CallerNumberQuery, LimitQuery
from api.http.policy import ReadHistoryContext
from api.http.routing import create_router, get_collection_path
from api.views.common import PageView, build_page_view, serialize_entity
from api.views.history import (
    BlameView,
    DiffView,
    HistoryViewBuilder,
    build_diff_view,
)
from api.views.routing import RouteView, build_simulated_call_view
from application.history.past import AsOf
from domain.errors import NotFoundError
from domain.messages import make_message
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.model.kinds import PBX_KINDS, SETTINGS_ID, Settings
from domain.model.periods import QueryDatetime
from projections.pagination import DEFAULT_PAGE_SIZE

router = create_router("history")

_AS_OF_DESCRIPTION = "A change's number, or a time. Without an offset: the site's zone."
AsOfPath = Annotated[AsOf, Path(description=_AS_OF_DESCRIPTION)]
_MODELS_BY_PATH = {get_collection_path(model)[1:]: model for model in PBX_KINDS.values()}


async def _resolve_model(
    kinds: Annotated[str, Path(json_schema_extra={"enum": list(_MODELS_BY_PATH)})],
) -> type[Entity]:
    if kinds not in _MODELS_BY_PATH:
        raise NotFoundError(make_message("Use one of {choices}.", choices=tuple(_MODELS_BY_PATH)))
    return _MODELS_BY_PATH[kinds]


EntityModelDependency = Annotated[type[Entity], Depends(_resolve_model)]


@router.get("/as-of/{as_of}/route", name="route_as_of")
def explain_route_as_of(
    context: ReadHistoryContext,
    as_of: AsOfPath,
    caller: Annotated[str, Query(alias="from", max_length=200)],
    to: Annotated[str, Query(max_length=200)] = "",
    at: Annotated[
        QueryDatetime | None, Query(description="Unless given, the time of `as_of`.")
    ] = None,
    caller_number: CallerNumberQuery = "",
) -> RouteView:
    call = context.container.route_tester.simulate_call(
        context.actor, caller, to, at, as_of, caller_number
    )
    return build_simulated_call_view(call, context.translations)


@router.get("/as-of/{as_of}/settings", name="settings_as_of")
def get_settings_as_of(context: ReadHistoryContext, as_of: AsOfPath) -> FieldValues:
    return serialize_entity(
        context.container.past.get_entity(context.actor, Settings.kind, SETTINGS_ID, as_of)
    )


@router.get("/as-of/{as_of}/{kinds}", name="list_as_of")
def list_objects_as_of(
    context: ReadHistoryContext,
    as_of: AsOfPath,
    model: EntityModelDependency,
    q: Annotated[str, Query(max_length=200, description="Words to search for.")] = "",
    using: Annotated[UUID | None, Query(description="Only those that refer to this.")] = None,
    after: str | None = None,
    limit: LimitQuery = DEFAULT_PAGE_SIZE,
) -> PageView[FieldValues]:
    queries = context.container.past.get_configuration_queries(context.actor, as_of)
    page = queries.list_entities(context.actor, model.kind, q, using, after, limit)
    return build_page_view(page, serialize_entity)


@router.get("/as-of/{as_of}/{kinds}/{id:uuid}", name="get_as_of")
def get_object_as_of(
    context: ReadHistoryContext, as_of: AsOfPath, model: EntityModelDependency, id: UUID
) -> FieldValues:
    return serialize_entity(context.container.past.get_entity(context.actor, model.kind, id, as_of))


@router.get("/diff", name="diff")
def get_diff(
    context: ReadHistoryContext,
    since: Annotated[AsOf, Query(description=_AS_OF_DESCRIPTION)],
    until: Annotated[AsOf | None, Query(description="Unless given, now.")] = None,
) -> DiffView:
    """What differs between two configurations, whatever happened in between."""
    return build_diff_view(context.container.past.compute_diff(context.actor, since, until))


@router.get("/blame/{id:uuid}", name="blame")
def get_blame(
    context: ReadHistoryContext,
    id: UUID,
    as_of: Annotated[AsOf | None, Query(description=_AS_OF_DESCRIPTION)] = None,
) -> BlameView:
    """Which change set each field of an object, deleted or not."""
    return HistoryViewBuilder(context.views).build_blame_view(
        context.container.past.get_blame(context.actor, id, as_of)
    )
