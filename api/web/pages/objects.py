"""List, detail and form pages for every kind, and entity search."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from fastapi import Depends, Query, Response

from api.http.policy import (
    AuthenticatedPolicy,
    DraftContext,
    ReadConfigurationContext,
    ReadDirectoryContext,
)
from api.http.request_context import RequestContext
from api.web.call_flow import build_call_flow
from api.web.form_controls import get_bulk_edit_controls, get_form_controls, get_list_columns
from api.web.rendering import render_template
from api.web.routing import create_page_router
from api.web.template_context import get_page_path
from api.web.week_grid import get_daily_ranges
from application.authorization import is_authorized
from application.history.past import AsOf
from domain.access.permissions import Permission
from domain.frozen_model import FrozenModel
from domain.model.entity import Entity
from domain.model.kinds import PBX_KINDS, SETTINGS_ID, Group, Phone, Settings, Timetable, Trunk
from domain.model.periods import QueryDatetime
from domain.model.values import get_time_zones
from domain.scheduling.week import build_weekly_mask
from projections.history.search import ChangeFilter
from projections.pagination import Page

router = create_page_router()

SearchQuery = Annotated[str, Query(max_length=200)]
ROWS_PER_PAGE = 50
MAX_MATCHES_PER_KIND = 8
_LISTED_MODELS = [model for model in PBX_KINDS.values() if model is not Settings]


class ObjectPageQuery(FrozenModel):
    """`month` is any day of the month that the calendar shows; `as_of` selects a past version."""

    month: QueryDatetime | None = None
    as_of: AsOf | None = None


def _search_readable_entities(
    context: RequestContext, search: str, using: UUID | None
) -> dict[type[Entity], Page[Entity]]:
    """Return the first matches of each readable kind that has any."""
    pages = context.container.configuration.search_entities(
        context.actor, PBX_KINDS, search, using, MAX_MATCHES_PER_KIND
    )
    return {PBX_KINDS[kind]: page for kind, page in pages.items() if page.total}


def _render_form_page(
    context: RequestContext, model: type[Entity], entity: Entity | None, **extras: Any
) -> Response:
    zones = sorted(get_time_zones()) if "time_zone" in model.model_fields else []
    week = get_daily_ranges(build_weekly_mask(getattr(entity, "weekly", ())))
    form = {"controls": get_form_controls(model), "zones": zones, "week": week}
    return render_template(context, "object.html", model=model, entity=entity, **form, **extras)


def _render_entity_page(
    context: RequestContext, model: type[Entity], id: UUID, query: ObjectPageQuery
) -> Response:
    """Render a past, deleted or current entity. An open form survives the entity's deletion."""
    container = context.container
    actor = context.actor
    extras: dict[str, Any] = {}
    if query.as_of:
        entity = container.past.get_entity(actor, model.kind, id, query.as_of)
        entity_state = "past"
    elif deleted_entity := container.configuration.find_deleted_entity(actor, model.kind, id):
        entity = deleted_entity
        entity_state = "deleted"
    else:
        entity = container.configuration.get_entity(actor, model.kind, id)
        entity_state = "current"
        extras = _build_diagrams(context, entity, query.month)
        if isinstance(entity, Phone | Trunk):
            extras["health"] = container.availability.get_endpoint_health(actor, id)
        extras["referrers"] = _search_readable_entities(context, "", id)
    if is_authorized(actor, Permission.READ_HISTORY):
        extras["changes"] = container.history.list_changes(actor, ChangeFilter(object=id), limit=5)
        blame = extras["blame"] = container.past.get_blame(actor, id, query.as_of).set_by
        extras["creation_change_number"] = min(change.number for change in blame.values())
    return _render_form_page(
        context, model, entity, values=entity.dump_fields(), entity_state=entity_state, **extras
    )


def _build_diagrams(
    context: RequestContext, entity: Entity, month: datetime | None
) -> dict[str, Any]:
    if not (
        isinstance(entity, Group | Timetable)
        and is_authorized(context.actor, Permission.READ_CONFIGURATION)
    ):
        return {}
    diagrams: dict[str, Any] = {}
    if isinstance(entity, Group):
        configuration = context.container.configuration.get_configuration(context.actor)
        diagrams["flow"] = build_call_flow(configuration, entity, context.views.now)
    if isinstance(entity, Timetable) or entity.timetable or entity.overrides:
        diagrams["month"] = context.container.scheduling.get_month_grid(
            context.actor, entity, month.date() if month else None
        )
    return diagrams


def _add_pages(model: type[Entity]) -> None:
    kind = model.kind
    path = get_page_path(model)
    reader_context = Annotated[
        RequestContext, Depends(AuthenticatedPolicy(Permission.READ_CONFIGURATION, kind))
    ]

    @router.get(path)
    def render_list_page(
        context: reader_context,
        q: SearchQuery = "",
        using: UUID | None = None,
        after: str | None = None,
    ) -> Response:
        page = context.container.configuration.list_entities(
            context.actor, kind, q, using, after, ROWS_PER_PAGE
        )
        return render_template(
            context, "list.html", model=model, page=page, columns=get_list_columns(model)
        )

    @router.get(path + "/new")
    def render_create_page(context: DraftContext, using: UUID | None = None) -> Response:
        """Render an empty form. `using` prefills the first field that can refer to that entity."""
        configuration = context.container.configuration.get_configuration(context.actor)
        referenced = configuration.objects.get(using) if using else None
        reference_controls = [
            control
            for control in get_form_controls(model)
            if referenced and referenced.kind in control.kinds
        ][:1]
        prefilled = {
            control.name: [str(using)] if control.widget == "refs" else str(using)
            for control in reference_controls
        }
        defaults = {control.name: control.default for control in get_form_controls(model)}
        values = defaults | model.derive_defaults({}, None, configuration) | prefilled
        return _render_form_page(context, model, None, values=values, entity_state="current")

    @router.get(path + "/bulk")
    def render_bulk_form(context: DraftContext) -> Response:
        return render_template(
            context,
            "partials/bulk_edit_form.html",
            model=model,
            controls=get_bulk_edit_controls(model),
        )

    @router.get(path + "/{id:uuid}")
    def render_object_page(
        context: reader_context, id: UUID, query: Annotated[ObjectPageQuery, Query()]
    ) -> Response:
        return _render_entity_page(context, model, id, query)


for _model in _LISTED_MODELS:
    _add_pages(_model)


@router.get("/settings")
def render_settings_page(
    context: ReadConfigurationContext, query: Annotated[ObjectPageQuery, Query()]
) -> Response:
    return _render_entity_page(context, Settings, SETTINGS_ID, query)


@router.get("/search")
def render_search_page(context: ReadDirectoryContext, q: SearchQuery = "") -> Response:
    return render_template(
        context,
        "search.html",
        results=_search_readable_entities(context, q, None) if q.strip() else {},
    )


@router.get("/pick")
def render_picker_options(
    context: ReadDirectoryContext, kinds: SearchQuery, q: SearchQuery = ""
) -> Response:
    """Render a reference picker's first matches for each of the space-separated `kinds`."""
    listed_kinds = [model.kind for model in _LISTED_MODELS if model.kind in kinds.split()]
    pages = context.container.configuration.search_entities(
        context.actor, listed_kinds, q, None, MAX_MATCHES_PER_KIND
    )
    return render_template(context, "partials/picker_options.html", pages=list(pages.values()))
