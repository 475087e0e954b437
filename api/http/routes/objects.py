"""REST routes for every kind, generated from its field declarations."""

from typing import Annotated, Any
from uuid import UUID, uuid4

from fastapi import Body, Depends, Query
from fastapi.responses import JSONResponse
from pydantic import WithJsonSchema

from api.http.parameters import IfMatchRevision, LimitQuery
from api.http.policy import (
    AdminContext,
    AuthenticatedPolicy,
    DraftContext,
    ReadConfigurationContext,
)
from api.http.request_context import RequestContext, WaitQuery
from api.http.routing import create_router, get_collection_path
from api.http.schemas.accounts import SetPasswordRequest
from api.views.common import ChangeView, NoChangeView, PageView, serialize_entity
from application.editing import CommittedEntity, EditOptions
from domain.access.permissions import Permission
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.entity import CredentialedEntity, Entity
from domain.model.field_declarations import FieldValues
from domain.model.json_schema import build_fields_schema
from domain.model.kinds import PBX_KINDS, SETTINGS_ID, Settings
from domain.model.markers import Risk
from projections.pagination import DEFAULT_PAGE_SIZE

router = create_router("configuration")

ConfirmQuery = Annotated[bool, Query(description="Accept a change of risk 3.")]


class _EntityWriter:
    """Adapts a write request's query parameters and response to `EditingService`."""

    def __init__(
        self, context: RequestContext, confirm: bool, wait: WaitQuery, reason: str
    ) -> None:
        self._context = context
        self._actor = context.actor
        self._editing = context.container.editing
        self._wait = wait
        self._options = EditOptions(context.source, reason, Risk.HIGH if confirm else Risk.MEDIUM)

    def create_entity(self, kind: str, fields: FieldValues) -> JSONResponse:
        id = _pop_or_generate_id(fields)
        result = self._editing.create_entity(self._actor, kind, id, fields, self._options)
        return self._build_response(result, 201)

    def update_entity(
        self, kind: str, id: UUID, revision: int, fields: FieldValues
    ) -> JSONResponse:
        """Ignore an echoed `id`, `revision` and `live`, so that a response can be sent back."""
        echoed_fields = {"id": str(id), "revision": revision, "live": fields.get("live")}
        fields = {
            name: value
            for name, value in fields.items()
            if name not in echoed_fields or value != echoed_fields[name]
        }
        result = self._editing.update_entity(self._actor, kind, id, revision, fields, self._options)
        return self._build_response(result, 200)

    def delete_entity(self, kind: str, id: UUID, revision: int) -> ChangeView | NoChangeView:
        change = self._editing.delete_entity(self._actor, kind, id, revision, self._options)
        return self._context.build_commit_view(change, self._wait)

    def set_password(self, kind: str, id: UUID, password: str) -> ChangeView | NoChangeView:
        change = self._editing.set_password(self._actor, kind, id, password, self._options)
        return self._context.build_commit_view(change, self._wait)

    def _build_response(self, result: CommittedEntity, status: int) -> JSONResponse:
        extra_fields = (
            {"live": self._context.wait_until_live(result.change, self._wait)} if self._wait else {}
        )
        response = _build_entity_response(result.entity, status, extra_fields)
        if result.change:
            response.headers["Switchbook-Change"] = str(result.change.number)
        return response


async def _create_writer(
    context: DraftContext, confirm: ConfirmQuery = False, wait: WaitQuery = None, reason: str = ""
) -> _EntityWriter:
    return _EntityWriter(context, confirm, wait, reason)


EntityWriterDependency = Annotated[_EntityWriter, Depends(_create_writer)]


def _build_entity_response(
    entity: Entity, status: int = 200, extra_fields: FieldValues | None = None
) -> JSONResponse:
    body = serialize_entity(entity) | (extra_fields or {})
    return JSONResponse(body, status, {"ETag": f'"{entity.revision}"'})


def _build_openapi_types(model: type[Entity]) -> tuple[Any, Any, Any]:
    """Return the create, update and response types. They document fields but validate none."""
    create_schema = build_fields_schema(model)
    identity_properties = {
        "id": {"type": "string", "format": "uuid"},
        "revision": {"type": "integer"},
    }
    response_schema = create_schema | {
        "properties": create_schema["properties"] | identity_properties,
        "additionalProperties": True,
    }
    return (
        Annotated[FieldValues, WithJsonSchema(create_schema), Body()],
        Annotated[FieldValues, WithJsonSchema(create_schema | {"required": []}), Body()],
        Annotated[FieldValues, WithJsonSchema(response_schema)],
    )


def _pop_or_generate_id(fields: FieldValues) -> UUID:
    requested_id = fields.pop("id", None)
    try:
        return uuid4() if requested_id is None else UUID(str(requested_id))
    except ValueError:
        raise InvalidInputError(
            make_message("Use a UUID, or leave it out to get a new one."), field="id"
        ) from None


def _add_routes(model: type[Entity]) -> None:
    kind = model.kind
    path = get_collection_path(model)
    create_type, update_type, response_type = _build_openapi_types(model)
    reader_context = Annotated[
        RequestContext, Depends(AuthenticatedPolicy(Permission.READ_CONFIGURATION, kind))
    ]

    @router.get(path, name=f"list {model.plural_noun}", response_model=PageView[response_type])  # type: ignore[valid-type]
    def list_objects(
        context: reader_context,
        q: Annotated[str, Query(max_length=200, description="Words to search for.")] = "",
        using: Annotated[UUID | None, Query(description="Only those that refer to this.")] = None,
        after: str | None = None,
        limit: LimitQuery = DEFAULT_PAGE_SIZE,
    ) -> JSONResponse:
        page = context.container.configuration.list_entities(
            context.actor, kind, q, using, after, limit
        )
        items = [serialize_entity(entity) for entity in page.items]
        return JSONResponse({"items": items, "total": page.total, "next": page.next})

    @router.post(path, name=f"create {model.noun}", status_code=201, response_model=response_type)
    def create_object(writer: EntityWriterDependency, fields: create_type) -> JSONResponse:  # type: ignore[valid-type]
        return writer.create_entity(kind, fields)

    @router.get(path + "/{id:uuid}", name=f"get {model.noun}", response_model=response_type)
    def get_object(context: reader_context, id: UUID) -> JSONResponse:
        return _build_entity_response(
            context.container.configuration.get_entity(context.actor, kind, id)
        )

    @router.patch(path + "/{id:uuid}", name=f"update {model.noun}", response_model=response_type)
    def update_object(
        writer: EntityWriterDependency,
        id: UUID,
        revision: IfMatchRevision,
        fields: update_type,  # type: ignore[valid-type]
    ) -> JSONResponse:
        return writer.update_entity(kind, id, revision, fields)

    @router.delete(path + "/{id:uuid}", name=f"delete {model.noun}")
    def delete_object(
        writer: EntityWriterDependency, id: UUID, revision: IfMatchRevision
    ) -> ChangeView | NoChangeView:
        return writer.delete_entity(kind, id, revision)

    if issubclass(model, CredentialedEntity):

        @router.put(path + "/{id:uuid}/password", name=f"set {model.noun} password")
        def set_password(
            context: AdminContext,
            id: UUID,
            body: SetPasswordRequest,
            confirm: ConfirmQuery = False,
            wait: WaitQuery = None,
            reason: str = "",
        ) -> ChangeView | NoChangeView:
            writer = _EntityWriter(context, confirm, wait, reason)
            return writer.set_password(kind, id, body.password)


for _model in PBX_KINDS.values():
    if _model is not Settings:
        _add_routes(_model)

_, _SettingsUpdateBody, _SettingsResponse = _build_openapi_types(Settings)


@router.get("/settings", response_model=_SettingsResponse)
def get_settings(context: ReadConfigurationContext) -> JSONResponse:
    settings = context.container.configuration.get_entity(context.actor, Settings.kind, SETTINGS_ID)
    return _build_entity_response(settings)


@router.patch("/settings", response_model=_SettingsResponse)
def update_settings(
    writer: EntityWriterDependency,
    revision: IfMatchRevision,
    fields: _SettingsUpdateBody,  # type: ignore[valid-type]
) -> JSONResponse:
    return writer.update_entity(Settings.kind, SETTINGS_ID, revision, fields)
