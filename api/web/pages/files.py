"""Console actions that import files as plans and export SIP credentials."""

from fastapi import Response

from api.http.file_transfer import SheetQuery, UploadedFile, build_table_response
from api.http.policy import AdminContext, DraftContext
from api.web.plan_card import render_plan_card
from api.web.routing import create_page_router
from api.web.template_context import get_page_path
from application.files.config_conflicts import FileConflictError
from domain.errors import FieldError, InvalidInputError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.kinds import Agent, Device, Phone
from migrations.spreadsheets.writer import TableFormat

router = create_page_router()


class ExportCredentialsRequest(FrozenModel):
    """`within` identifies a group of devices or a queue of agents; None exports all."""

    within: str | None = None
    format: TableFormat = "xlsx"


def _add_routes(model: type[Phone]) -> None:
    @router.post(get_page_path(model) + "/import")
    def import_phones(
        context: DraftContext, upload: UploadedFile, sheet: SheetQuery = None
    ) -> Response:
        plan = context.container.files.draft_phone_import(context.actor, model, upload, sheet)
        return render_plan_card(context, plan)

    @router.post(get_page_path(model) + "/credentials")
    def export_credentials(context: AdminContext, body: ExportCredentialsRequest) -> Response:
        chunks = context.container.files.export_credentials(
            context.actor, context.source, model, body.format, body.within
        )
        return build_table_response(chunks, f"{model.noun}-credentials", body.format)


_add_routes(Device)
_add_routes(Agent)


@router.post("/settings/import")
def import_configuration(
    context: DraftContext, upload: UploadedFile, overwrite: bool = False
) -> Response:
    try:
        plan = context.container.files.draft_configuration_import(context.actor, upload, overwrite)
    except FileConflictError as error:
        # The form lists the field errors of invalid input only, and has its own overwrite control.
        advice = FieldError(message=make_message("Update the file, or choose to overwrite these."))
        raise InvalidInputError.from_field_errors([advice, *error.field_errors]) from error
    return render_plan_card(context, plan)
