"""The route that checks the configuration for probable mistakes."""

from api.http.policy import ReadConfigurationContext
from api.http.routing import create_router
from api.views.findings import CheckView, build_check_view

router = create_router("routing")


@router.get("/check")
def check_configuration(context: ReadConfigurationContext) -> CheckView:
    """Returns the findings, the most severe first."""
    findings = context.container.findings.collect_findings(context.actor)
    return build_check_view(findings, context.translations)
