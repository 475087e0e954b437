"""The accounts page, and its actions on accounts and tokens."""

from uuid import UUID

from fastapi import Response
from fastapi.responses import JSONResponse

from api.http.policy import AdminContext
from api.http.request_context import RequestContext
from api.http.schemas.accounts import CreateAccountRequest, CreateTokenRequest, SetPasswordRequest
from api.views.common import serialize_entity
from api.web.form_controls import get_form_controls
from api.web.pages.editing import EntityForm
from api.web.rendering import render_template
from api.web.routing import create_page_router
from application.access_change import AccessChange
from domain.access.approval_policy import is_approval_required
from domain.access.permissions import ROLE_PERMISSIONS, Permission
from domain.model.accounts import Account, Principal, Token
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk

router = create_page_router()


def _list_principals(context: RequestContext, model: type[Principal]) -> list[FieldValues]:
    principals = context.container.accounts.list_principals(context.actor, model)
    return [serialize_entity(principal) for principal in principals]


def _needs_approval(context: RequestContext) -> bool:
    return is_approval_required(context.container.state.configuration, Risk.HIGH)


def _submit_change(context: RequestContext, change: AccessChange) -> Response:
    request = context.container.change_requests.submit_access_change(
        context.actor, context.source, change
    )
    token = change.token and {"name": request.plan.edits[0].name, "token": change.token}
    return render_template(context, "partials/access_request.html", request=request, token=token)


@router.get("/accounts")
def render_accounts_page(context: AdminContext) -> Response:
    return render_template(
        context,
        "accounts.html",
        accounts=_list_principals(context, Account),
        tokens=_list_principals(context, Token),
        controls={control.name: control for control in get_form_controls(Account)},
        role_permissions=ROLE_PERMISSIONS,
        permissions=Permission,
    )


@router.post("/accounts")
def create_account(context: AdminContext, body: CreateAccountRequest) -> Response:
    accounts = context.container.accounts
    fields = body.model_dump(exclude={"password"})
    if _needs_approval(context):
        return _submit_change(context, AccessChange.create_account(fields, body.password))
    id = accounts.create_account(context.actor, context.source, fields, body.password)
    return JSONResponse(serialize_entity(accounts.get_principal(context.actor, Account, id)))


@router.patch("/accounts/{id}")
def update_account(context: AdminContext, id: UUID, form: EntityForm) -> Response:
    """Update only the edited fields, so that a rename cannot re-enable a disabled account."""
    accounts = context.container.accounts
    account = accounts.get_principal(context.actor, Account, id)
    if _needs_approval(context):
        return _submit_change(context, AccessChange.update_account(account, form.values))
    accounts.update_account(context.actor, context.source, account, form.values)
    return Response(status_code=204)


@router.put("/accounts/{id}/password")
def reset_password(context: AdminContext, id: UUID, body: SetPasswordRequest) -> Response:
    accounts = context.container.accounts
    account = accounts.get_principal(context.actor, Account, id)
    if _needs_approval(context) and id != context.actor.id:
        return _submit_change(context, AccessChange.set_password(account, body.password))
    accounts.reset_password(context.actor, context.source, account, body.password)
    return Response(status_code=204)


@router.delete("/accounts/{id}")
def delete_account(context: AdminContext, id: UUID) -> Response:
    accounts = context.container.accounts
    account = accounts.get_principal(context.actor, Account, id)
    if _needs_approval(context):
        return _submit_change(context, AccessChange.delete_principal(account))
    accounts.delete_principal(context.actor, context.source, account)
    return Response(status_code=204)


@router.post("/tokens")
def create_token(context: AdminContext, body: CreateTokenRequest) -> Response:
    accounts = context.container.accounts
    if _needs_approval(context):
        return _submit_change(context, AccessChange.create_token(dict(body)))
    id, secret = accounts.create_token(context.actor, context.source, dict(body))
    name = accounts.get_principal(context.actor, Token, id).name
    return render_template(
        context, "partials/token_secret.html", token={"name": name, "token": secret}
    )


@router.delete("/tokens/{id}")
def revoke_token(context: AdminContext, id: UUID) -> Response:
    accounts = context.container.accounts
    token = accounts.get_principal(context.actor, Token, id)
    if _needs_approval(context):
        return _submit_change(context, AccessChange.delete_principal(token))
    accounts.delete_principal(context.actor, context.source, token)
    return Response(status_code=204)
