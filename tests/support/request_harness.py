"""Users who submit and review change requests on a `StoreHarness`."""

from datetime import timedelta

from application.change_requests.submission import SubmitOptions
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, StoreHarness


class RequestHarness(StoreHarness):
    """One user's actions. Each supplies the confirmation phrase when the card has one."""

    def sign_in(self, name):
        return RequestHarness(self.container, super().sign_in(name).actor)

    def create_user(self, role, name):
        return self.sign_in(self.create_account(role, name))

    def create_token_user(self, role, name):
        fields = {"name": name, "role": role}
        _, secret = self.container.accounts.create_token(self.actor, API_SOURCE, fields)
        return RequestHarness(self.container, self.store.sessions.authenticate_token(secret).actor)

    @property
    def account(self):
        return self.configuration.objects[self.actor.id]

    def submit_plan(self, plan, delay_hours=None, **options):
        if delay_hours:
            options["scheduled_at"] = self.store.clock() + timedelta(hours=delay_hours)
        options = SubmitOptions(**{"confirmation": _get_phrase(plan)} | options)
        return self.container.change_requests.submit_plan(self.actor, plan.id, options)

    def submit_commands(self, *commands, **options):
        return self.submit_plan(self.draft_plan(*commands), **options)

    def submit_access_change(self, change):
        return self.container.change_requests.submit_access_change(self.actor, API_SOURCE, change)

    def approve_request(self, request):
        service = self.container.change_requests
        return service.approve_request(self.actor, request.id, _get_phrase(request.plan))

    def override_approval(self, request, reason="The lift phone is down"):
        service = self.container.change_requests
        return service.override_approval(self.actor, request.id, reason, _get_phrase(request.plan))

    def get_request(self, request):
        return self.container.request_queries.get_request(self.actor, request.id)

    def get_last_change(self):
        return self.container.history.get_change(HOST_ACTOR, self.head)

    def run_scheduler(self):
        self.container.request_scheduler.commit_due_requests()
        self.container.request_scheduler.refresh_open_requests()


def _get_phrase(plan):
    return plan.confirmation and plan.confirmation.render()
