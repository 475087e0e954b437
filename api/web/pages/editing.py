"""Form submissions. A risk 1 update commits immediately; every other edit returns a plan card."""

from typing import Any
from uuid import UUID

from fastapi import Response
from pydantic import Field

from api.http.policy import AdminContext, DraftContext
from api.http.request_context import RequestContext
from api.http.schemas.accounts import SetPasswordRequest
from api.web.form_controls import get_form_controls
from api.web.plan_card import render_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from api.web.template_context import TemplateContext, get_page_path
from application.editing import EditOptions, EntitySearch, EntitySelection
from domain.changes.merging import MergeConflictError, merge_input_value
from domain.errors import (
    FieldError,
    InvalidInputError,
    StaleRevisionError,
)
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.entity import CredentialedEntity, Entity
from domain.model.field_declarations import FieldValues
from domain.model.kinds import PBX_KINDS, SETTINGS_ID, Settings
from domain.plans.plan import Plan
from domain.plans.proposal import MAX_COMMANDS_PER_PLAN

router = create_page_router()


class FormFieldEdit(FrozenModel):
    """An edited field: its new `value`, and the value `seen` when the user began to edit it."""

    value: Any
    seen: Any = None


class EntityForm(FrozenModel):
    """A submitted form. It contains only the edited fields, so other edits do not conflict."""

    fields: dict[str, FormFieldEdit] = Field(default_factory=dict)
    reason: str = ""

    @property
    def values(self) -> FieldValues:
        return {name: edit.value for name, edit in self.fields.items()}


class BulkEditForm(EntityForm):
    """An edit of the entities `ids` or, with `everything`, of all that match `q` and `using`."""

    ids: tuple[UUID, ...] = Field((), max_length=MAX_COMMANDS_PER_PLAN)
    everything: bool = False
    q: str = Field("", max_length=200)
    using: UUID | None = None

    def get_selection(self) -> EntitySelection:
        if self.everything:
            return EntitySearch(self.q, self.using)
        if not self.ids:
            raise InvalidInputError(make_message("Select at least one row first."))
        return self.ids


def _split_password(values: FieldValues) -> tuple[FieldValues, str | None]:
    """Return `values` without the SIP password, and that password unless it is empty."""
    fields = dict(values)
    password = fields.pop("password", None)
    return fields, str(password) if password else None


def _save_entity(context: RequestContext, kind: str, id: UUID, form: EntityForm) -> Response:
    entity = context.container.configuration.get_entity(context.actor, kind, id)
    fields, password = _split_password(_merge_concurrent_edits(context, entity, form))
    options = EditOptions(context.source, form.reason)
    result = context.container.editing.commit_or_draft_update(
        context.actor, entity, fields, options, password
    )
    if isinstance(result, Plan):
        return render_plan_card(context, result)
    return render_template(context, "partials/saved_toast.html", change=result)


def _merge_concurrent_edits(
    context: RequestContext, entity: Entity, form: EntityForm
) -> FieldValues:
    """Return the values of `form`, merged with the changes made after the user saw each field.

    Raises:
        StaleRevisionError: such a change conflicts with the user's.
    """
    stored = entity.dump_fields()
    template_context = TemplateContext(context)
    configuration = context.views.configuration
    values = form.values
    conflicting_values = {}
    for name in (control.name for control in get_form_controls(type(entity))):
        if edit := form.fields.get(name):
            try:
                values[name] = merge_input_value(entity, name, edit.seen, edit.value, configuration)
            except MergeConflictError:
                conflicting_values[name] = stored[name]
    field_errors = [
        FieldError(
            field=name,
            message=make_message(
                "Someone has just changed this to: {value}. Save again to replace it with yours.",
                value=template_context.format_field_value(entity.kind, name, value),
            ),
        )
        for name, value in conflicting_values.items()
    ]
    if field_errors:
        raise StaleRevisionError(
            make_message("Nothing was saved, and what you typed is kept."),
            field_errors=field_errors,
            seen=conflicting_values,
        )
    return values


def _get_create_fields(model: type[Entity], values: FieldValues) -> FieldValues:
    """Omit empty inputs so that defaults apply.

    Required text is kept even if it is empty, and so is a null that is not the field's default.
    """
    cleared_names = {
        control.name
        for control in get_form_controls(model)
        if control.nullable and control.default is not None
    }
    required_text = {
        control.name: ""
        for control in get_form_controls(model)
        if control.required and control.widget == "text"
    }
    return required_text | {
        name: value
        for name, value in values.items()
        if value not in ("", None) or (value is None and name in cleared_names)
    }


def _add_routes(model: type[Entity]) -> None:
    kind = model.kind
    path = get_page_path(model)

    @router.post(path)
    def create_object(context: DraftContext, form: EntityForm) -> Response:
        values, password = _split_password(form.values)
        fields = _get_create_fields(model, values)
        options = EditOptions(context.source, form.reason)
        plan = context.container.editing.draft_create(
            context.actor, kind, fields, options, password
        )
        return render_plan_card(context, plan)

    @router.post(path + "/{id:uuid}")
    def save_object(context: DraftContext, id: UUID, form: EntityForm) -> Response:
        return _save_entity(context, kind, id, form)

    @router.post(path + "/bulk")
    def update_objects(context: DraftContext, form: BulkEditForm) -> Response:
        if not form.fields:
            raise InvalidInputError(make_message("Set at least one field."))
        options = EditOptions(context.source, form.reason)
        plan = context.container.editing.draft_update(
            context.actor, kind, form.get_selection(), form.values, options
        )
        return render_plan_card(context, plan)

    @router.post(path + "/delete")
    def delete_objects(context: DraftContext, form: BulkEditForm) -> Response:
        options = EditOptions(context.source, form.reason)
        plan = context.container.editing.draft_delete(
            context.actor, kind, form.get_selection(), options
        )
        return render_plan_card(context, plan)

    if issubclass(model, CredentialedEntity):

        @router.post(path + "/{id:uuid}/password")
        def set_password(context: AdminContext, id: UUID, body: SetPasswordRequest) -> Response:
            plan = context.container.editing.draft_password(
                context.actor, kind, id, body.password, EditOptions(context.source)
            )
            return render_plan_card(context, plan)


for _model in PBX_KINDS.values():
    if _model is not Settings:
        _add_routes(_model)


@router.post("/settings")
def save_settings(context: DraftContext, form: EntityForm) -> Response:
    return _save_entity(context, Settings.kind, SETTINGS_ID, form)
