"""Renders Jinja templates in the request's language."""

from functools import cache
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from api.http.request_context import RequestContext, get_language_code
from api.languages import LANGUAGES, load_translations
from api.views.common import summarize_change
from api.web import formatting
from api.web.assets import get_assets_path
from api.web.template_context import TemplateContext, get_page_path
from domain.assertions.presets import PRESET_LABELS
from domain.changes import cards
from domain.errors import SwitchbookError
from domain.messages import Message, make_message
from domain.model.kinds import PBX_KINDS
from domain.plans.plan import summarize_plan

THEME_COOKIE = "switchbook_theme"
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; media-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def render_template(context: RequestContext, template: str, /, **values: Any) -> HTMLResponse:
    """Render `template` for an authenticated request, with its `TemplateContext` as `ui`."""
    return render_public_template(context.request, template, ui=TemplateContext(context), **values)


def render_public_template(
    request: Request, template: str, status: int = 200, /, **values: Any
) -> HTMLResponse:
    """Render `template` without `ui`, for a request that may have no session."""
    compiled_template = get_jinja_environment(get_language_code(request)).get_template(template)
    return HTMLResponse(
        compiled_template.render(values, theme=request.cookies.get(THEME_COOKIE, "")), status
    )


def render_error_page(request: Request, error: SwitchbookError, status: int) -> HTMLResponse:
    response = render_public_template(
        request, "error.html", status, error=error, status_code=status
    )
    response.headers.update(SECURITY_HEADERS)
    return response


@cache
def get_jinja_environment(locale_code: str) -> Environment:
    """Return the environment of `locale_code`, with the console's filters and globals."""
    translations = load_translations(locale_code)

    def render_message(value: object) -> object:
        """Translate a `Message`, map None to "", and return any other `value` unchanged."""
        if isinstance(value, Message):
            return value.render(translations)
        return "" if value is None else value

    def capitalize_first(value: object) -> str:
        text = str(render_message(value))
        return text[:1].upper() + text[1:]

    environment = Environment(
        loader=PackageLoader("api.web"),
        extensions=["jinja2.ext.i18n"],
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        finalize=render_message,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.install_gettext_translations(translations, newstyle=True)  # type: ignore[attr-defined]
    environment.filters |= {
        "render_message": render_message,
        "capfirst": capitalize_first,
        "translate": lambda template: make_message(template).render(translations),
        "page_path": get_page_path,
        "choice_label": formatting.get_choice_label,
        "format_number": "{:,}".format,
        "truncate_to_width": formatting.truncate_to_width,
        "format_duration": formatting.format_duration,
        "format_percent": formatting.format_percent,
        "missed_percent": formatting.compute_missed_percent,
        "axis_maximum": formatting.compute_axis_maximum,
        "describe_edit": cards.describe_edit,
        "sort_destructive_first": cards.sort_destructive_first,
        "summarize_change": summarize_change,
        "summarize_plan": summarize_plan,
        "summarize_operations": cards.summarize_change,
        "choice_options": lambda codes: [
            (code, formatting.get_choice_label(code)) for code in codes
        ],
    }
    environment.tests["revertible"] = lambda change: (
        change.edits and change.edits[0].kind in PBX_KINDS
    )
    environment.globals |= {
        "language_code": locale_code,
        "assertion_presets": PRESET_LABELS,
        "languages": LANGUAGES,
        "assets_path": get_assets_path(),
    }
    return environment
