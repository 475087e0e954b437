"""Routes that import and export phone spreadsheets and the YAML configuration file."""

from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from api.http.file_transfer import (
    BINARY_SCHEMA,
    FILE_BODY_OPENAPI,
    SheetQuery,
    UploadedFile,
    build_attachment_headers,
    build_table_response,
)
from api.http.policy import (
    AdminContext,
    DraftContext,
    ReadConfigurationContext,
    ReadDirectoryContext,
)
from api.http.routing import create_router
from api.views.common import PlanView
from domain.model.kinds import Agent, Device, Phone
from migrations.spreadsheets.writer import MEDIA_TYPES, TableFormat

router = create_router("files")

_YAML_MEDIA_TYPE = "application/yaml"
_TABLE_ROUTE_OPTIONS: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": dict.fromkeys(MEDIA_TYPES.values(), BINARY_SCHEMA)}},
}


def _add_routes(model: type[Phone], parent_kind: str) -> None:
    plural_noun = model.plural_noun
    parent_query = Annotated[
        str | None, Query(alias=parent_kind, description="Its name or id. Else all.")
    ]

    @router.post(
        f"/{plural_noun}/import",
        name=f"import {plural_noun}",
        status_code=201,
        openapi_extra=FILE_BODY_OPENAPI,
    )
    def import_phones(
        context: DraftContext, upload: UploadedFile, sheet: SheetQuery = None
    ) -> PlanView:
        """Drafts a plan from CSV, xlsx or xls. A field error's `index` is its row."""
        plan = context.container.files.draft_phone_import(context.actor, model, upload, sheet)
        return context.views.build_plan_view(plan)

    @router.get(f"/{plural_noun}/export", name=f"export {plural_noun}", **_TABLE_ROUTE_OPTIONS)
    def export_phones(
        context: ReadDirectoryContext,
        format: TableFormat = "csv",
        parent_identifier: parent_query = None,
    ) -> Response:
        chunks = context.container.files.export_phones(
            context.actor, model, format, parent_identifier
        )
        return build_table_response(chunks, plural_noun, format)

    @router.post(
        f"/{plural_noun}/credentials",
        name=f"export {model.noun} credentials",
        **_TABLE_ROUTE_OPTIONS,
    )
    def export_credentials(
        context: AdminContext, format: TableFormat = "csv", parent_identifier: parent_query = None
    ) -> Response:
        """SIP usernames and passwords. The export is noted in the log."""
        files = context.container.files
        chunks = files.export_credentials(
            context.actor, context.source, model, format, parent_identifier
        )
        return build_table_response(chunks, f"{model.noun}-credentials", format)


_add_routes(Device, "group")
_add_routes(Agent, "queue")


@router.get(
    "/config",
    response_class=Response,
    responses={200: {"content": {_YAML_MEDIA_TYPE: BINARY_SCHEMA}}},
)
def export_configuration(context: ReadConfigurationContext) -> Response:
    content = context.container.files.export_configuration(context.actor)
    return Response(
        content, media_type=_YAML_MEDIA_TYPE, headers=build_attachment_headers("switchbook.yaml")
    )


@router.post("/config/plan", status_code=201, openapi_extra=FILE_BODY_OPENAPI)
def plan_configuration(
    context: DraftContext, upload: UploadedFile, overwrite: bool = False
) -> PlanView:
    """Drafts the plan that makes the store match the file. An error's `index` is its line.

    409 lists the `conflicts` with later changes from other sources, unless `overwrite` is set.
    """
    plan = context.container.files.draft_configuration_import(context.actor, upload, overwrite)
    return context.views.build_plan_view(plan)
