"""The status sent with each question, so that the model never infers the outcome of a plan."""

from application.authorization import is_authorized
from assistant.conversation_models import Conversation
from assistant.ports import AssistantPorts, PlanOutline
from domain.access.permissions import Actor, Permission
from domain.changes import cards
from domain.model.field_declarations import FieldValues

MAX_RECENT_PLANS = 8


def build_conversation_status(
    ports: AssistantPorts, actor: Actor, conversation: Conversation
) -> FieldValues:
    """Return the site's time, `actor`'s role and the state of the conversation's latest plans."""
    now = ports.to_local_time()
    may_have_plans = conversation.turn_count and is_authorized(actor, Permission.READ_HISTORY)
    plans = (
        ports.list_conversation_plans(actor, conversation.id, MAX_RECENT_PLANS)
        if may_have_plans
        else ()
    )
    return {
        "switchbook_status": {
            "now": f"{now:%a %Y-%m-%dT%H:%M}",
            "time_zone": str(now.tzinfo),
            "role": actor.role,
            "plans_newest_first": [_describe_plan_status(ports, actor, plan) for plan in plans],
        }
    }


def _describe_plan_status(ports: AssistantPorts, actor: Actor, plan: PlanOutline) -> FieldValues:
    first_edit = plan.first_edit
    summary = first_edit and str(cards.summarize_change(first_edit, plan.operation_counts))
    status: FieldValues = {"what": summary, "state": plan.state}
    if plan.ending and (number := plan.ending.change):
        status |= {"change": number, "live_on_the_pbx": number <= ports.get_last_live_change()}
        superseded_fields = {
            str(field_status.text)
            for edit in ports.history.list_edit_statuses(actor, number, limit=1).items
            for field_status in edit.fields.values()
            if field_status.state != "in_effect"
        }
        if superseded_fields:
            status["since_then"] = sorted(superseded_fields)
    elif plan.ending and plan.ending.why:
        status["why"] = str(plan.ending.why)
    elif plan.state == "waiting" and plan.owner.sign_in != actor.sign_in:
        status["why"] = "It belongs to an earlier sign-in, so it must be drafted again."
    return status
