"""Admin routes for accounts and tokens. Each write is a change in the log."""

from typing import Annotated
from uuid import UUID

from fastapi import Query
from fastapi.responses import JSONResponse

from api.http.policy import AdminContext
from api.http.request_context import RequestContext
from api.http.routing import create_router
from api.http.schemas.accounts import (
    CreateAccountRequest,
    CreateTokenRequest,
    SetPasswordRequest,
    UpdateAccountRequest,
)
from api.views.change_requests import build_request_view
from api.views.common import PageView, build_single_page, serialize_entity
from application.access_change import AccessChange
from domain.model.accounts import Account, Principal, Token
from domain.model.field_declarations import FieldValues

router = create_router("accounts")

SubmitQuery = Annotated[
    bool, Query(description="Return 202 and a change request, as an approval policy requires.")
]


def _submit_change(context: RequestContext, change: AccessChange) -> JSONResponse:
    request = context.container.change_requests.submit_access_change(
        context.actor, context.source, change
    )
    body = build_request_view(context.views, request).model_dump(mode="json")
    return JSONResponse(body | ({"token": change.token} if change.token else {}), 202)


def _list_principals(context: RequestContext, model: type[Principal]) -> PageView[FieldValues]:
    principals = context.container.accounts.list_principals(context.actor, model)
    return build_single_page([serialize_entity(principal) for principal in principals])


@router.get("/accounts")
def list_accounts(context: AdminContext) -> PageView[FieldValues]:
    return _list_principals(context, Account)


@router.post("/accounts", status_code=201, response_model=FieldValues)
def create_account(
    context: AdminContext, body: CreateAccountRequest, submit: SubmitQuery = False
) -> FieldValues | JSONResponse:
    """Its owner must change the password on first signing in."""
    accounts = context.container.accounts
    fields = body.model_dump(exclude={"password"})
    if submit:
        return _submit_change(context, AccessChange.create_account(fields, body.password))
    id = accounts.create_account(context.actor, context.source, fields, body.password)
    return serialize_entity(accounts.get_principal(context.actor, Account, id))


@router.patch("/accounts/{id}", response_model=FieldValues)
def update_account(
    context: AdminContext, id: UUID, body: UpdateAccountRequest, submit: SubmitQuery = False
) -> FieldValues | JSONResponse:
    """Invalidates the account's sessions."""
    accounts = context.container.accounts
    account = accounts.get_principal(context.actor, Account, id)
    fields = body.model_dump(exclude_none=True)
    if submit:
        return _submit_change(context, AccessChange.update_account(account, fields))
    accounts.update_account(context.actor, context.source, account, fields)
    return serialize_entity(accounts.get_principal(context.actor, Account, id))


@router.put("/accounts/{id}/password", status_code=204, response_model=None)
def reset_password(
    context: AdminContext, id: UUID, body: SetPasswordRequest, submit: SubmitQuery = False
) -> JSONResponse | None:
    accounts = context.container.accounts
    account = accounts.get_principal(context.actor, Account, id)
    if submit:
        return _submit_change(context, AccessChange.set_password(account, body.password))
    accounts.reset_password(context.actor, context.source, account, body.password)
    return None


@router.delete("/accounts/{id}", status_code=204, response_model=None)
def delete_account(
    context: AdminContext, id: UUID, submit: SubmitQuery = False
) -> JSONResponse | None:
    accounts = context.container.accounts
    account = accounts.get_principal(context.actor, Account, id)
    if submit:
        return _submit_change(context, AccessChange.delete_principal(account))
    accounts.delete_principal(context.actor, context.source, account)
    return None


@router.get("/tokens")
def list_tokens(context: AdminContext) -> PageView[FieldValues]:
    return _list_principals(context, Token)


@router.post("/tokens", status_code=201, response_model=FieldValues)
def create_token(
    context: AdminContext, body: CreateTokenRequest, submit: SubmitQuery = False
) -> FieldValues | JSONResponse:
    """`token` is shown this once. Send it as `Authorization: Bearer …`."""
    accounts = context.container.accounts
    if submit:
        return _submit_change(context, AccessChange.create_token(dict(body)))
    id, secret = accounts.create_token(context.actor, context.source, dict(body))
    return serialize_entity(accounts.get_principal(context.actor, Token, id)) | {"token": secret}


@router.delete("/tokens/{id}", status_code=204, response_model=None)
def revoke_token(
    context: AdminContext, id: UUID, submit: SubmitQuery = False
) -> JSONResponse | None:
    accounts = context.container.accounts
    token = accounts.get_principal(context.actor, Token, id)
    if submit:
        return _submit_change(context, AccessChange.delete_principal(token))
    accounts.delete_principal(context.actor, context.source, token)
    return None
