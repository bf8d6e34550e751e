# Run with: promtool test rules deploy/monitoring/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: Dead messages give one alert for all replicas, until they are gone
    interval: 1m
    input_series:
      - {series: 'rmq_unfinished_messages{job="rmq", instance="a", queue="pay", state="dead"}', values: 3x5 stale}
      - {series: 'rmq_unfinished_messages{job="rmq", instance="b", queue="pay", state="dead"}', values: 3x5 stale}
      - {series: 'rmq_unfinished_messages{job="rmq", instance="a", queue="mail", state="ready"}', values: 9x9}
    alert_rule_test:
      - {eval_time: 0m, alertname: RMQDeadMessages, exp_alerts: []}
      - eval_time: 2m
        alertname: RMQDeadMessages
        exp_alerts:
          - exp_labels: {job: rmq, queue: pay, severity: critical}
            exp_annotations:
              summary: 'Dead messages in pay: 3'
              description: They stay until they are replayed or discarded. `rmq message dead` shows why they died.
      - {eval_time: 2m, alertname: RMQMessagesInDoubt, exp_alerts: []}
      - {eval_time: 7m, alertname: RMQDeadMessages, exp_alerts: []}

  - name: Messages in doubt count on topics too
    interval: 1m
    input_series:
      - {series: 'rmq_unfinished_messages{job="rmq", state="in_doubt"}', values: 2x5}
      - {series: 'rmq_unfinished_messages{job="rmq", instance="a", queue="pay", state="prepared"}', values: 50x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: RMQMessagesInDoubt
        exp_alerts:
          - exp_labels: {job: rmq, severity: critical}
            exp_annotations:
              summary: 'Messages in doubt in topics: 2'
              description: No check-back gave an answer. Fix the check URL and re-check them, or decide each one.
      - {eval_time: 2m, alertname: RMQDeadMessages, exp_alerts: []}

  - name: The failure rate spans the replicas, and spares healthy and idle queues
    interval: 1m
    input_series:
      - {series: 'rmq_messages_total{job="rmq", instance="a", queue="pay", outcome="failed"}', values: 0+25x20}
      - {series: 'rmq_messages_total{job="rmq", instance="b", queue="pay", outcome="done"}', values: 0+75x20}
      - {series: 'rmq_messages_total{job="rmq", instance="a", queue="mail", outcome="failed"}', values: 0+5x20}
      - {series: 'rmq_messages_total{job="rmq", instance="a", queue="mail", outcome="done"}', values: 0+95x20}
      - {series: 'rmq_messages_total{job="rmq", instance="a", queue="idle", outcome="failed"}', values: 7x20}
      - {series: 'rmq_messages_total{job="rmq", instance="a", queue="idle", outcome="done"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: RMQHighFailureRate, exp_alerts: []}
      - eval_time: 15m
        alertname: RMQHighFailureRate
        exp_alerts:
          - exp_labels: {job: rmq, queue: pay, severity: warning}
            exp_annotations:
              summary: '25% of the attempts in pay fail'
              description: Consumers report failures or stay silent, or the target refuses the messages.

  - name: A long wait counts unless the queue is paused
    interval: 1m
    input_series:
      - {series: 'rmq_oldest_waiting_seconds{job="rmq", instance="a", queue="pay", state="sent"}', values: 0+60x30}
      - {series: 'rmq_oldest_waiting_seconds{job="rmq", instance="a", queue="mail", state="ready"}', values: 30x30}
      - {series: 'rmq_oldest_waiting_seconds{job="rmq", instance="a", queue="held", state="ready"}', values: 0+60x30}
      - {series: 'rmq_queue_paused{job="rmq", instance="a", queue="held"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: RMQMessageWaitingTooLong, exp_alerts: []}
      - eval_time: 20m
        alertname: RMQMessageWaitingTooLong
        exp_alerts:
          - exp_labels: {job: rmq, queue: pay, state: sent, severity: warning}
            exp_annotations:
              summary: 'A sent message in pay has waited 20m 0s'
              description: Consumers are absent or too slow, or the queue's rate is too low.

  - name: A scheduler is missed whether it stopped or never ran
    interval: 1m
    input_series:
      - {series: 'rmq_scheduler_last_seen_timestamp_seconds{job="stopped"}', values: 0+60x10 600x10}
      - {series: 'rmq_scheduler_last_seen_timestamp_seconds{job="never"}', values: 0x20}
      - {series: 'rmq_scheduler_last_seen_timestamp_seconds{job="running"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: RMQSchedulerAbsent
        exp_alerts:
          - exp_labels: {job: never, severity: critical}
            exp_annotations:
              summary: 'No scheduler is calling the service'
              description: Check-backs, resends of unanswered messages and the purge have stopped. Start rmq-schedule, or check its token.
      - eval_time: 15m
        alertname: RMQSchedulerAbsent
        exp_alerts:
          - exp_labels: {job: never, severity: critical}
            exp_annotations:
              summary: 'No scheduler is calling the service'
              description: Check-backs, resends of unanswered messages and the purge have stopped. Start rmq-schedule, or check its token.
          - exp_labels: {job: stopped, severity: critical}
            exp_annotations:
              summary: 'No scheduler is calling the service'
              description: Check-backs, resends of unanswered messages and the purge have stopped. Start rmq-schedule, or check its token.

  - name: A replica that loses the broker or the database is named, but not for a blip
    interval: 1m
    input_series:
      - {series: 'rmq_broker_up{instance="a"}', values: 1 0 1 0 0 0}
      - {series: 'rmq_broker_up{instance="b"}', values: 1x5}
      - {series: 'rmq_database_up{instance="a"}', values: 1x5}
      - {series: 'rmq_database_up{instance="b"}', values: 1 0 1 0 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: RMQBrokerDown, exp_alerts: []}
      - {eval_time: 1m, alertname: RMQDatabaseDown, exp_alerts: []}
      - eval_time: 5m
        alertname: RMQBrokerDown
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: 'a cannot publish to RabbitMQ'
              description: The broker is unreachable or has raised an alarm. Messages are still stored, and wait.
      - eval_time: 5m
        alertname: RMQDatabaseDown
        exp_alerts:
          - exp_labels: {instance: b, severity: critical}
            exp_annotations:
              summary: 'b cannot write to its database'
              description: Calls fail with UNAVAILABLE, and the gauges keep their last values.

  - name: A shard that no replica reaches is named
    interval: 1m
    input_series:
      - {series: 'rmq_shard_up{instance="a", shard="-80"}', values: 1 0 0 0}
      - {series: 'rmq_shard_up{instance="b", shard="-80"}', values: 1x3}
      - {series: 'rmq_shard_up{instance="a", shard="80-"}', values: 1 0 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: RMQShardDown, exp_alerts: []}
      - eval_time: 3m
        alertname: RMQShardDown
        exp_alerts:
          - exp_labels: {shard: 80-, severity: critical}
            exp_annotations:
              summary: No replica can write to shard 80- of the database
              description: Its messages wait, and the gauges keep their last values.

  - name: A replica that stays out of the registry is named
    interval: 1m
    input_series:
      - {series: 'rmq_registered{instance="a"}', values: 0 1 0 0 0 0}
      - {series: 'rmq_registered{instance="b"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 3m, alertname: RMQNotRegistered, exp_alerts: []}
      - eval_time: 5m
        alertname: RMQNotRegistered
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: 'a is not in the registry'
              description: It still serves, but clients that start now cannot find it. Its log says why.

  - name: A service with no broker raises nothing until it is gone
    interval: 1m
    input_series:
      - {series: 'rmq_database_up{instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 5m, alertname: RMQBrokerDown, exp_alerts: []}
      - {eval_time: 5m, alertname: RMQServiceAbsent, exp_alerts: []}
      - eval_time: 9m
        alertname: RMQServiceAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'No rmq-service is being scraped'
              description: The other alerts cannot fire. Check the service and its ops port.

  - name: Parked outbox rows count once for all replicas, and waiting ones do not
    interval: 1m
    input_series:
      - {series: 'rmq_reported_outbox_rows{instance="a", outbox="a1", name="shop", state="parked"}', values: 0 0 0 3 3 3}
      - {series: 'rmq_reported_outbox_rows{instance="b", outbox="a1", name="shop", state="parked"}', values: 0 0 0 3 3 3}
      - {series: 'rmq_reported_outbox_rows{instance="a", outbox="a1", name="shop", state="waiting"}', values: 40x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: RMQOutboxRowsParked, exp_alerts: []}
      - eval_time: 5m
        alertname: RMQOutboxRowsParked
        exp_alerts:
          - exp_labels: {outbox: a1, name: shop, severity: critical}
            exp_annotations:
              summary: 'Parked rows in outbox shop: 3'
              description: Their transactions committed, and RMQ did not take the messages. `rmq outbox get a1` shows why.

  - name: Each trouble of an outbox raises its own alert, unless it passes at once
    interval: 1m
    input_series:
      - {series: 'rmq_reported_outbox_trouble{outbox="a1", name="shop", trouble="overdue"}', values: _ _ _ 1 1 1}
      - {series: 'rmq_reported_outbox_trouble{outbox="b2", name="ledger", trouble="failing"}', values: _ _ _ 1 1 1}
      - {series: 'rmq_reported_outbox_trouble{outbox="c3", name="mail", trouble="silent"}', values: _ _ _ 1 1 1}
      - {series: 'rmq_reported_outbox_trouble{outbox="d4", name="stock", trouble="stopped"}', values: _ _ _ 1 1 1}
      - {series: 'rmq_reported_outbox_trouble{outbox="e5", name="brief", trouble="failing"}', values: _ _ 1 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: RMQOutboxRowOverdue, exp_alerts: []}
      - eval_time: 5m
        alertname: RMQOutboxRowOverdue
        exp_alerts:
          - exp_labels: {outbox: a1, name: shop, severity: warning}
            exp_annotations:
              summary: 'A row of outbox shop has waited over 5 minutes'
              description: Its message has not reached RMQ. `rmq outbox get a1` shows the row.
      - {eval_time: 2m, alertname: RMQRelayFailing, exp_alerts: []}
      - eval_time: 5m
        alertname: RMQRelayFailing
        exp_alerts:
          - exp_labels: {outbox: b2, name: ledger, severity: critical}
            exp_annotations:
              summary: 'The relay of outbox ledger cannot forward'
              description: Its rows wait. `rmq outbox get b2` shows the error.
      - {eval_time: 2m, alertname: RMQRelaySilent, exp_alerts: []}
      - eval_time: 5m
        alertname: RMQRelaySilent
        exp_alerts:
          - exp_labels: {outbox: c3, name: mail, severity: critical}
            exp_annotations:
              summary: 'No relay of outbox mail is reporting'
              description: Start a relay, or check that it can reach RMQ. If the outbox is retired, run `rmq outbox forget c3`.
          - exp_labels: {outbox: d4, name: stock, severity: critical}
            exp_annotations:
              summary: 'No relay of outbox stock is reporting'
              description: Start a relay, or check that it can reach RMQ. If the outbox is retired, run `rmq outbox forget d4`.

  - name: A depth that cannot be read counts unless the broker is down
    interval: 1m
    input_series:
      - {series: 'rmq_queue_fault{job="rmq", instance="a", queue="pay", fault="depth_unreadable"}', values: 1x9 stale}
      - {series: 'rmq_queue_fault{job="rmq", instance="b", queue="pay", fault="depth_unreadable"}', values: 1x9 stale}
      - {series: 'rmq_queue_fault{job="rmq", instance="a", queue="mail", fault="queue_mismatch"}', values: 1x20}
      - {series: 'rmq_broker_up{job="rmq", instance="a"}', values: 0x4 1x15}
    alert_rule_test:
      - {eval_time: 4m, alertname: RMQQueueDepthUnreadable, exp_alerts: []}
      - eval_time: 7m
        alertname: RMQQueueDepthUnreadable
        exp_alerts:
          - exp_labels: {job: rmq, queue: pay, severity: critical}
            exp_annotations:
              summary: Unanswered messages in pay are not resent
              description: RMQ cannot read the depth of the RabbitMQ queue, as when its user lacks a permission. `rmq status` shows the cause.
      - {eval_time: 11m, alertname: RMQQueueDepthUnreadable, exp_alerts: []}
      - {eval_time: 11m, alertname: RMQQueueMismatch, exp_alerts: []}
      - eval_time: 16m
        alertname: RMQQueueMismatch
        exp_alerts:
          - exp_labels: {job: rmq, queue: mail, severity: warning}
            exp_annotations:
              summary: The RabbitMQ queue of mail differs from its settings
              description: It has another type or other priorities, and is used as it is. `rmq status` shows the difference.
