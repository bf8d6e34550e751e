# Every replica of rmq-service reports the same database, so its gauges are merged with max.
# Give each installation a job of its own.
groups:
  - name: rmq
    rules:
      - alert: RMQDeadMessages
        expr: max by (job, queue) (rmq_unfinished_messages{state="dead"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Dead messages in {{ or $labels.queue "topics" }}: {{ $value }}'
          description: They stay until they are replayed or discarded. `rmq message dead` shows why they died.

      - alert: RMQMessagesInDoubt
        expr: max by (job, queue) (rmq_unfinished_messages{state="in_doubt"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Messages in doubt in {{ or $labels.queue "topics" }}: {{ $value }}'
          description: No check-back gave an answer. Fix the check URL and re-check them, or decide each one.

      - alert: RMQHighFailureRate
        expr: |
          sum by (job, queue) (rate(rmq_messages_total{outcome="failed"}[5m]))
            / sum by (job, queue) (rate(rmq_messages_total{outcome=~"failed|done"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the attempts in {{ $labels.queue }} fail'
          description: Consumers report failures or stay silent, or the target refuses the messages.

      - alert: RMQMessageWaitingTooLong
        expr: |
          max by (job, queue, state) (rmq_oldest_waiting_seconds) > 900
            unless on (job, queue) rmq_queue_paused
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.state }} message in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}'
          description: Consumers are absent or too slow, or the queue's rate is too low.

      - alert: RMQSchedulerAbsent
        expr: time() - max by (job) (rmq_scheduler_last_seen_timestamp_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler is calling the service
          description: Check-backs, resends of unanswered messages and the purge have stopped. Start rmq-schedule, or check its token.

      - alert: RMQBrokerDown
        expr: rmq_broker_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot publish to RabbitMQ'
          description: The broker is unreachable or has raised an alarm. Messages are still stored, and wait.

      - alert: RMQQueueDepthUnreadable
        expr: |
          max by (job, queue) (rmq_queue_fault{fault="depth_unreadable"})
            unless on (job) max by (job) (rmq_broker_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Unanswered messages in {{ $labels.queue }} are not resent'
          description: RMQ cannot read the depth of the RabbitMQ queue, as when its user lacks a permission. `rmq status` shows the cause.

      - alert: RMQQueueMismatch
        expr: max by (job, queue) (rmq_queue_fault{fault="queue_mismatch"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The RabbitMQ queue of {{ $labels.queue }} differs from its settings'
          description: It has another type or other priorities, and is used as it is. `rmq status` shows the difference.

      - alert: RMQDatabaseDown
        expr: rmq_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot write to its database'
          description: Calls fail with UNAVAILABLE, and the gauges keep their last values.

      - alert: RMQShardDown
        expr: max by (shard) (rmq_shard_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No replica can write to shard {{ $labels.shard }} of the database'
          description: Its messages wait, and the gauges keep their last values.

      - alert: RMQNotRegistered
        expr: rmq_registered == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is not in the registry'
          description: It still serves, but clients that start now cannot find it. Its log says why.

      - alert: RMQServiceAbsent
        expr: absent(rmq_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No rmq-service is being scraped
          description: The other alerts cannot fire. Check the service and its ops port.

      - alert: RMQOutboxRowsParked
        expr: max by (job, outbox, name) (rmq_reported_outbox_rows{state="parked"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Parked rows in outbox {{ $labels.name }}: {{ $value }}'
          description: Their transactions committed, and RMQ did not take the messages. `rmq outbox get {{ $labels.outbox }}` shows why.

      - alert: RMQOutboxRowOverdue
        expr: max by (job, outbox, name) (rmq_reported_outbox_trouble{trouble="overdue"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'A row of outbox {{ $labels.name }} has waited over 5 minutes'
          description: Its message has not reached RMQ. `rmq outbox get {{ $labels.outbox }}` shows the row.

      - alert: RMQRelayFailing
        expr: max by (job, outbox, name) (rmq_reported_outbox_trouble{trouble="failing"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The relay of outbox {{ $labels.name }} cannot forward'
          description: Its rows wait. `rmq outbox get {{ $labels.outbox }}` shows the error.

      - alert: RMQRelaySilent
        expr: max by (job, outbox, name) (rmq_reported_outbox_trouble{trouble=~"silent|stopped"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No relay of outbox {{ $labels.name }} is reporting'
          description: Start a relay, or check that it can reach RMQ. If the outbox is retired, run `rmq outbox forget {{ $labels.outbox }}`.
