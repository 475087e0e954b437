# Prometheus rules. They expect the scrape job to be called switchbook.
groups:
  - name: switchbook
    rules:
      - alert: SwitchbookDown
        expr: up{job="switchbook"} == 0
        for: 2m
        annotations:
          summary: A server or its database is down. Calls go on, but nothing can be changed.
      - alert: PbxBehind
        expr: max by (node) (switchbook_pbx_lag_seconds) > 60
        for: 1m
        annotations:
          summary: "{{ $labels.node }} is routing calls by an old configuration."
      - alert: PbxDisconnected
        expr: max by (node) (switchbook_pbx_connected) == 0
        for: 2m
        annotations:
          summary: "{{ $labels.node }} has no follower, or its Asterisk does not answer."
      - alert: TrialNotReverted
        expr: max(switchbook_failed_trials) > 0
        annotations:
          summary: A change on trial could not be reverted. Keep it or revert it by hand.
      - alert: WebhookStuck
        expr: max(switchbook_webhook_lag_changes) > 0
        for: 15m
        annotations:
          summary: The webhook's receiver is not accepting changes.
      - alert: NotificationsStuck
        expr: max by (destination) (switchbook_notifications_pending) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.destination }} is not accepting alerts."
