# The frame
nav.skip: Skip to the content
nav.menu: Menu
nav.overview: Overview
nav.messages: Messages
nav.dead: Dead messages
nav.jobs: Bulk jobs
nav.reconcile: Reconcile
nav.outboxes: Outboxes
nav.settings: Settings
nav.queues: Queues
nav.topics: Topics
nav.producers: Producers
nav.access: Access
nav.users: Users
nav.roles: Roles
nav.tokens: API tokens
nav.audit: Audit log
nav.reference: API reference
nav.logout: Sign out
nav.language: Language
nav.theme: Theme
theme.auto: Follow the system
theme.light: Light
theme.dark: Dark
live.toggle: Turn live refresh on or off
live.on: Live
live.off: Refresh is off
live.held: Held while you work
live.stale: No connection
live.down: The service is unavailable
pager.label: Pages
pager.first: First page
pager.next: Next page

# Time
time.zone: Times are in {{.Zone}}.
time.now: just now
time.soon: any moment now
time.ago: "{{.Span}} ago"
time.ahead: in {{.Span}}
time.due: "{{.Relative}} ({{.Time}})"
span.seconds:
  one: "{{.Count}} second"
  other: "{{.Count}} seconds"
span.minutes:
  one: "{{.Count}} minute"
  other: "{{.Count}} minutes"
span.hours:
  one: "{{.Count}} hour"
  other: "{{.Count}} hours"
span.days:
  one: "{{.Count}} day"
  other: "{{.Count}} days"

# Buttons
button.back: Go back
button.bulk: Bulk action
button.cancel: Cancel
button.clear: Clear
button.copied: Copied
button.copy: Copy
button.create: Create
button.delete: Delete
button.done: Done
button.download: Download
button.edit: Edit
button.export: Export
button.pause: Pause
button.remove: Remove
button.resume: Resume
button.retry: Try again
button.save: Save
button.search: Search
button.stop: Stop

# Outcomes and errors
flash.saved: Saved {{.Name}}.
flash.deleted: Deleted {{.Name}}.
flash.paused: Paused {{.Name}}. It still accepts messages.
flash.resumed: Resumed {{.Name}}.
flash.job_started: The job has started. It goes on if you close this tab.
flash.job_stopped: The job is stopped.
flash.job_had_ended: The job had already ended, so there was nothing to stop.
flash.dead_again: The message became dead at once. Its reason says why.
flash.test_sent: The test message is stored.
flash.password: Your password is changed, and your other sessions have ended.
flash.refused: That was not done.
error.title: Error
error.forged: This form did not come from a page of this session. Reload the page and try again.
error.needs: This needs the permission “{{.Permission}}”.
error.no_page: There is no page at this address.
error.unreadable: The form could not be read.
code.INVALID: The request is not valid
code.FORBIDDEN: Not allowed
code.NOT_FOUND: Not found
code.CONFLICT: That no longer applies
code.TOO_LARGE: Too large
code.UNAVAILABLE: The service is unavailable
code.INTERNAL: Something went wrong
invalid.duration: Use a number and a unit (ms, s, m, h, d or w), such as 90s, 1h30m or 7d.
invalid.file_and_text: Either choose a file or paste a list.
invalid.headers: "Write one name=value a line. For a value that really has a comma or quotes, write JSON, as in {\"note\": \"a, b=c\"}."
invalid.headers.twice: A header can have only one value here. For another value, add a second binding.
invalid.headers.empty: Name at least one header. To match on no header at all, type {}.
invalid.headers.unread: This type of topic ignores headers. Clear them, or choose the type Headers.
invalid.key.unread: This type of topic ignores keys. Clear the key, or choose another type.
invalid.key.empty: Type a routing key. To match only the messages that have none, type "".
invalid.key.space: A binding has one key, so add a binding for each. If the key really has a space or a comma, put it in double quotes.
invalid.key.direct: A direct topic has no patterns. Choose the type Topic, or put the key in double quotes to match it exactly.
invalid.key.wildcard: "A * or a # stands for whole words, as in order.* or order.#. To match the character itself, put the key in double quotes."
invalid.queue.unknown: No queue has this name.
invalid.binding: The form names no binding. Open the page again.
invalid.integer: Use a whole number, such as 1000.
invalid.number: Use a number, such as 50 or 0.5.
invalid.positive: This must be more than 0.
invalid.repeat: The two passwords differ.
invalid.secret_and_removal: Either set a new secret or remove the stored one.
invalid.secret_headers: "Write one header a line, and each only once, as in X-Api-Key: value."
invalid.stale: Someone changed these settings after you opened this form. The form now has their changes and yours. Check it, and save again.
invalid.stale.secret: Someone changed these settings after you opened this form, but no value that it shows. They may have set a secret or a password. Save again to go on.
invalid.deleted: Someone deleted this after you opened the form.
invalid.deleted.recreate: Someone deleted this after you opened the form. Save again to create it anew, without its earlier secrets.
invalid.foreign_name: "Your roles cover only these names: {{.Patterns}}"
invalid.taken: This name is taken.
invalid.time: Use a date and a time, such as 2030-01-02T15:04.
change.setting: Setting
change.from: When you opened the form
change.to: Now
change.yours: "You changed it too. The form keeps your value: {{.Value}}"
draft.restored: The form has what you typed earlier. It is not saved yet.
draft.forget: Start over
draft.retype: Secrets and passwords are not kept. Type yours again.
draft.unreachable: The service cannot be reached, so nothing was sent.
draft.unreachable.hint: What you typed is still here. Try again in a moment.
draft.signed_out: Your session has ended
draft.signed_out.hint: What you typed is still here. Sign in again in a new tab, come back, and press the button once more.

# Signing in
login.title: Sign in
login.name: User name
login.password: Password
login.token: API token
login.use_password: Use a password
login.use_token: Use an API token
login.wrong: The user name or the password is wrong.
login.wrong_token: This token is unknown, expired or revoked.
login.first: First start? The password of admin is in credentials.json, in the data folder.
login.throttled: Too many wrong tries. Wait a few minutes.
account.kind.user: Signed in as a user
account.kind.token: Signed in with an API token
account.rights: What you may do
account.change: Change password

# States
state.prepared: Prepared
state.prepared.hint: Waiting for a confirm
state.ready: Ready
state.ready.hint: Waiting to go out
state.sent: Sent
state.sent.hint: Not yet acknowledged
state.in_doubt: In doubt
state.in_doubt.hint: Needs your decision
state.dead: Dead
state.dead.hint: Replay or discard
state.done: Done
state.routed: Routed
state.cancelled: Cancelled
state.discarded: Discarded

# The overview
overview.fine: Nothing is stuck.
overview.search: Find a queue
overview.no_match: No queue matches
overview.no_match.hint: Try a shorter part of its name.
list.no_match: No name matches
topics.search: Find a topic
producers.search: Find a producer
health.broker_up: Broker up
health.broker_down: Broker down
health.broker_none: No broker
health.scheduler_up: Scheduler running
health.scheduler_never: No scheduler
health.scheduler_seen: Scheduler last seen {{.When}}
health.scheduler_unknown: Scheduler unknown
warning.shard_down: Shard {{.Shard}} of the database is down
warning.shard_down.hint: Its messages wait, and the counts leave them out. The other messages go on.
warning.first_shard_down: Shard {{.Shard}} of the database is down
warning.first_shard_down.hint: Its messages wait, and the counts leave them out. It also has the charts and what is known of schedulers and outboxes, so those are missing.
warning.broker_down: The broker is down. No message is lost.
warning.no_scheduler: No scheduler has been seen in the last minute
warning.no_scheduler.hint: Nothing is checked back, resent or purged until rmq-schedule runs.
warning.consumers_silent: "{{.Queue}} drains, but no consumer has reported lately"
warning.consumers_silent.hint: Consumers must acknowledge each message, and extend it while they are slow, or it is sent again. If they read from RabbitMQ and know nothing of RMQ, set “Done when” to “The broker confirms”.
warning.depth_unreadable: "{{.Queue}} resends no unanswered message"
warning.depth_unreadable.hint: RMQ cannot read the depth of its RabbitMQ queue. Check that queue, and the permissions of RMQ's user for it.
warning.queue_mismatch: "{{.Queue}} differs from its RabbitMQ queue"
warning.queue_mismatch.hint: That queue cannot change, and is used as it is. Change the setting, or let the RabbitMQ queue drain and delete it.
alert.dead:
  one: "{{.Count}} dead message in {{.Queue}}"
  other: "{{.Count}} dead messages in {{.Queue}}"
alert.dead.topics:
  one: "{{.Count}} dead message in topics"
  other: "{{.Count}} dead messages in topics"
alert.in_doubt:
  one: "{{.Count}} message in doubt in {{.Queue}}"
  other: "{{.Count}} messages in doubt in {{.Queue}}"
alert.in_doubt.topics:
  one: "{{.Count}} message in doubt in topics"
  other: "{{.Count}} messages in doubt in topics"
alert.reason: "One of them: {{.Reason}}"
alert.omitted:
  one: "{{.Count}} more problem does not fit here"
  other: "{{.Count}} more problems do not fit here"
alert.omitted.hint: The queues with stuck messages come first in the table below, and each queue's page lists its own problems.
alert.unchecked:
  one: The broker has not told whether {{.Count}} queue has consumers
  other: The broker has not told whether {{.Count}} queues have consumers
trouble.stalled: Finishes nothing
trouble.unattended: No consumer
alert.stalled: "{{.Queue}} finishes nothing, and a message has waited {{.Span}}"
alert.open_oldest: Open the message
alert.review: Review
alert.open_queue: Open the queue
alert.paused: "{{.Queue}} is paused"
alert.paused.waiting:
  one: It holds {{.Count}} message, which stays until it is resumed.
  other: It holds {{.Count}} messages, which stay until it is resumed.
alert.unattended: "{{.Queue}} has no consumer"
alert.unattended.waiting:
  one: "{{.Count}} message waits in the broker."
  other: "{{.Count}} messages wait in the broker."
chart.throughput: Throughput
chart.failures: Failures
chart.unit: per minute
chart.totals: Totals of the last hour
chart.confirmed: Confirmed
chart.failed: Failed attempts

# Columns
column.action: Action
column.actions: Actions
column.actor: By
column.attempts: Attempts
column.consumers: Consumers
column.count: Count
column.created: Created
column.depth: In broker
column.destination: Destination
column.died: Died
column.filter: Filter
column.first: First death
column.id: Message id
column.job: Job
column.key: Key
column.last: Last death
column.last_hour: Last hour
column.last_login: Last sign-in
column.last_used: Last used
column.message: Message
column.oldest: Longest wait
column.producer: Producer
column.progress: Progress
column.queue: Queue
column.reason: Reason
column.started: Started
column.state: State
column.target: Target
column.time: Time
column.topic: Topic

# Lists of messages
filter.from: Created from
filter.to: Created before
filter.died_from: Died from
filter.died_to: Died before
filter.reason_text: Reason contains
filter.own: Only the topic's own messages, without their deliveries
filter.own.tag: (without deliveries)
filter.changed_from: In its state from
filter.changed_to: In its state before
filter.job: Only messages that this job has changed
filter.reason: Only messages with this reason
filter.clear: Clear the filter
filter.everything: Every queue and topic
filter.tag: "{{.Name}}: {{.Value}}"
messages.all: All
messages.none: No messages yet
messages.none.hint: Messages appear here as soon as a producer sends them. A queue's page can send a test message.
messages.no_match: No message matches
messages.no_match.hint: Ids and keys must match exactly. Finished messages are deleted after their retention.
messages.further: No match among these messages
messages.further.hint: The search goes on with older ones on the next page.
dead.about: Grouped by reason, with ids and numbers masked. They stay until someone acts.
dead.none: No dead messages
dead.none.hint: A message is dead when its attempts are used up, or when its consumer reports a permanent failure.
dead.example: "Latest: {{.Reason}}"
dead.capped: Only the newest dead messages are grouped here. A job takes all that match.
dead.reasons:
  one: Open its {{.Count}} exact reason
  other: Open its {{.Count}} exact reasons
dead.omitted:
  one: "{{.Count}} smaller group is not shown."
  other: "{{.Count}} smaller groups are not shown."
dead.search_all: Search them all

# One message
message.details: Details
message.body: Body
message.properties: Properties
message.decompressed: The body is shown decompressed. The download has it as it was sent.
message.headers: Headers
message.timeline: Timeline
message.deliveries: Deliveries
message.parent: Routed from
message.checks: Check-backs
message.reason: "Reason: {{.Reason}}"
message.by: by {{.Actor}}
message.out_of: "{{.Used}} of {{.Most}}"
message.bytes:
  one: "{{.Count}} byte"
  other: "{{.Count}} bytes"
message.cut: These are the first {{.Count}} bytes. The download has them all.
message.withheld: The body, the properties and the headers need the permission “Read bodies”.
message.open_earlier: Open the earlier message
# The English of next.* and note.* is admin.NextSentences and admin.NoteSentences, which the service also uses.
event.created: Created
event.confirmed: Confirmed
event.sent: Latest copy sent
event.check_yes: "Check-back: committed"
event.check_no: "Check-back: rolled back"
event.check_unknown: "Check-back: no clear answer"
event.in_doubt: In doubt
event.late_confirm: Confirmed by the producer after a cancel
event.late_call_off: Called off by the producer too late, after it was done
event.called_off: Called off by the producer
event.late_ack: Acknowledged by a consumer after the discard
event.failed: The consumer failed
event.refused: The broker or the webhook refused it
event.silence: No acknowledgement came
event.held: Resend held back
event.recovered: Recovered from an interrupted delivery
event.lease_expired: The consumer's lease ran out, which cost no attempt
event.handed_over: Handed over to RMQ by a consumer
event.dead: Dead
event.cancelled: Cancelled
event.rechecked: Re-check requested
event.resent: Resent
event.replayed: Replayed
event.restored: The discard was undone
event.redelivered: Redelivered; an inbox that has had it skips it
event.run_again: Redelivered, to have its effect again
event.backfilled: Backfilled from its topic
event.discarded: Discarded
action.resend: Resend
action.resend.title: Resend this message?
action.resend.hint: It becomes due at once, and a dead or discarded message gets fresh attempts. A pause, a rate or an earlier message of its key still holds it back. Its consumer may see it twice.
action.resend.done: The resend is accepted. The next step is below.
action.redeliver: Redeliver
action.redeliver.title: Deliver this done message again?
action.redeliver.hint: It gets fresh attempts, under the same id. A consumer with no inbox handles it again whatever you choose.
action.redeliver.done: The redelivery is recorded. The next step is below.
action.discard: Discard
action.discard.title: Discard this message?
action.discard.hint: RMQ sends no more copies. Unless its handler has started, it does not run in the Go SDK, or in any consumer that calls extend first. Another consumer may still run a copy that is already out. You can resend it for 7 days, or for its queue's retention if that is longer.
action.discard.done: The message is discarded.
action.confirm: Confirm
action.confirm.title: Did the producer's transaction commit?
action.confirm.hint: Confirm only if you have seen that it did. The message is then delivered, and cannot be called back.
action.confirm.done: The message is confirmed.
action.cancel: Cancel message
action.cancel.title: Did the producer's transaction roll back?
action.cancel.hint: Cancel only if you have seen that it did. The message is then not delivered, unless the producer itself still confirms it.
action.cancel.done: The message is cancelled.
action.recheck: Re-check
action.recheck.title: Ask the producer again?
action.recheck.hint: The check-backs start over, at the check URL that is set now.
action.recheck.done: RMQ will ask the producer again.

# Bulk jobs
bulk.replay: Replay
bulk.replay.hint: Dead messages are delivered again, with fresh attempts. So are discarded ones, if the filter names that state.
bulk.replay.start: Start the replay
bulk.retry: Retry now
bulk.retry.hint: Ready and sent messages become due at once. A pause or a rate still holds them back, and delayed messages are skipped.
bulk.retry.start: Start the retry
bulk.recheck: Re-check
bulk.recheck.hint: RMQ asks again about the messages that are in doubt.
bulk.recheck.start: Start the re-check
bulk.discard: Discard
bulk.discard.hint: RMQ gives up every ready, sent or dead message that matches. A message whose handler has not started does not run in the Go SDK, or in any consumer that calls extend first. Other consumers may still run copies that are already out. You can undo the job for 7 days, or for the queue's retention if that is longer.
bulk.discard.start: Discard them
bulk.redeliver: Redeliver
bulk.redeliver.hint: Done messages are delivered again, under the same ids. A consumer with no inbox handles them again whatever you choose.
bulk.redeliver.start: Redeliver them
bulk.undo: Undo
bulk.undo.hint: The messages that the job discarded come back, unless they have changed since. Those that were dead are dead again, with their reasons. The others are delivered.
bulk.undo.start: Bring them back
bulk.backfill: Backfill
bulk.backfill.hint: A queue gets the topic's stored messages that its bindings match and that it has not had, in their order.
bulk.backfill.start: Start the backfill
backfill.title: Backfill from {{.Name}}
backfill.count: Count the messages
backfill.none: No queue to backfill
backfill.none.hint: First bind a queue that you may operate to this topic.
field.inbox: If an inbox has already recorded the message
inbox.skip: Skip it
inbox.skip.hint: The effect happens only if no inbox has recorded the message. Choose this if the consumer acknowledged before it reached its inbox.
inbox.run: Run it again
inbox.run.hint: The effect happens again. If it did happen the first time, it then happens twice.
job.to_queue: "To queue: {{.Queue}}"
job.kept_from: Retention ends at {{.Time}}. Some messages from before then are purged, and cannot be taken.
jobs.about: A job goes on through a closed tab and a restart.
jobs.none: No bulk jobs yet
jobs.none.hint: Start one from a search, or from a group of dead messages.
job.new: New bulk job
job.new.hint: Nothing changes until you start it.
job.matches:
  one: "{{.Count}} message matches"
  other: "{{.Count}} messages match"
job.no_action: No bulk action applies to messages in this state.
job.see_messages: See the messages
job.title: "Bulk job: {{.Action}}"
job.changed: Changed
job.skipped: Skipped
job.skip:
  one: "{{.Count}} message: {{.Reason}}"
  other: "{{.Count}} messages: {{.Reason}}"
job.last_skip: Latest skip
job.ended: Ended
job.state.running: Running
job.state.done: Done
job.state.stopped: Stopped
job.state.failed: Failed

# Queues, topics and producers
queues.about: Where messages go, and how they are checked and resent.
queues.none: No queues yet
queues.none.hint: A queue must be declared before a producer can send to it.
start.create: Create a queue. It needs only a name.
start.send: Send a test message from the queue's page.
start.code: Copy the Go or curl code from that page into your program.
queue.new: New queue
queue.paused: Paused
queue.no_check: There is no check URL. A pre-message that is never confirmed becomes in doubt, unless it names a producer that has one.
queue.topics: Topics that feed it
test.title: Send a test message
test.about: This is a real message, which the queue's consumers will get.
test.key: Key (optional)
test.send: Send
snippet.title: Use it from your code
snippet.about: Each snippet works once RMQ_TOKEN holds an API token. A consumer takes real messages from the queue.
snippet.go_send: "Go: send"
snippet.go_consume: "Go: consume"
snippet.go_consume.broker: "Go: consume, with RabbitMQ's URL in RMQ_AMQP"
snippet.curl_send: "curl: send"
snippet.curl_receive: "curl: receive"
snippet.curl_ack: "curl: acknowledge, with the received message's id in ID"
topics.about: A topic gives a copy of each message to every queue whose binding matches.
topics.none: No topics yet
topics.none.hint: Use one when several services need the same message.
topic.new: New topic
topic.bindings: Bindings
topic.add: Add a binding
topic.pick: Pick a queue
topic.hidden: "Bindings of queues that you may not see: {{.Count}}. They stay as they are."
topic.unbound: No bindings
topic.more:
  one: and {{.Count}} more
  other: and {{.Count}} more
topic.type.topic: "Topic: key patterns with * and #"
topic.type.direct: "Direct: the exact key"
topic.type.fanout: "Fanout: every bound queue"
topic.type.headers: "Headers: by header values"
match.all: All headers
match.any: Any header
rule.every: Gets every message.
rule.none: Gets no message, because it needs any one of no headers.
rule.no_key: Gets the messages that have no routing key.
rule.key: Gets the messages whose routing key is exactly {{.Key}}.
rule.pattern: "Gets the messages whose routing key fits {{.Key}}, where * is one word and # is any number of words."
rule.all: "Gets a message if all of this holds: {{.Conditions}}."
rule.any: "Gets a message if any of this holds: {{.Conditions}}."
rule.header: header {{.Name}} is {{.Value}}
rule.and: " and "
rule.or: " or "
bind.button: Bind a queue
bind.title: Bind a queue to {{.Name}}
bind.about: The queue gets the matching messages that are confirmed from now on.
unbind.button: Unbind
unbind.title: Remove this binding to {{.Name}}?
unbind.text: The queue then gets no more messages through it, and keeps those that it has. A message that no binding matches becomes dead.
flash.bound: "{{.Queue}} is bound to {{.Name}}."
flash.unbound: The binding to {{.Name}} is removed.
trial.title: Which queues would get this?
trial.about: This tries the bindings as they stand above. It sends nothing and saves nothing.
trial.button: Try it
trial.none: No queue would get it, so the message would become dead.
trial.none.seen: None of the queues that you may see would get it.
producers.about: A producer answers the check-backs of the pre-messages that name it.
producers.none: No producers yet
producers.none.hint: Declare them when several services send to one queue, and each knows only its own transactions.
producer.new: New producer
target.rabbitmq: RabbitMQ queue
target.pull: Pulled by consumers
target.exchange: RabbitMQ exchange
target.webhook: Webhook
done_on.consumer: The consumer acknowledges
done_on.broker: The broker confirms
delete.title: Delete {{.Name}}?
delete.queue: Producers can then no longer send to it. This is refused while it has unfinished messages, or a topic binds it.
delete.topic: Producers can then no longer send to it, and all its bindings are removed. What it has already put into queues is still delivered. This is refused while a message of its own is prepared, in doubt or dead.
delete.topic.hidden: "This also removes the bindings of queues that you may not see: {{.Count}}."
delete.producer: Messages can then no longer name it. This is refused while it has undecided messages.
delete.user: Their sessions end. The audit log keeps their entries.
delete.role: This is refused while a user or a token has the role.
delete.token: Every program that uses it is refused within 5 seconds.

# Forms
form.general: General
form.delivery: Delivery
form.check: Check-back
form.secret_stored: Stored. Leave empty to keep it.
form.secret_typed: Leave empty to save what you typed.
form.see_below: Correct the marked field.
form.read_only: Your roles let you see this, but not change it.
field.name: Name
field.description: Description
field.target: Target
field.exchange: Exchange
field.exchange.hint: It must already exist in RabbitMQ.
field.queue_type: Queue type
field.queue_type.hint: Used when RMQ creates the RabbitMQ queue. Choose classic if consumers declare it with no arguments. An existing queue keeps its type.
queue_type.any: Quorum, or whichever exists
queue_type.quorum: Quorum
queue_type.classic: Classic
queue_type.vhost_default: The virtual host's default
field.max_priority: Highest priority
field.max_priority.hint: Gives a classic queue priorities, from 1 to 255. Leave it empty for none.
field.target_queue: Queue behind the exchange
field.target_queue.hint: The RabbitMQ queue that consumers read. Required when the consumer acknowledges, so that a backlog is not resent.
field.webhook_url: Webhook URL
field.webhook_timeout: Webhook timeout
field.webhook_timeout.hint: How long a request may take, up to 5m.
field.done_on: Done when
field.resend: Resend after
field.resend.hint: The waits between attempts. After the last attempt, a message is dead.
field.ack_timeout: Ack timeout
field.ack_timeout.hint: The least wait before a message that nobody answered is resent.
field.rate: Rate limit
field.rate.hint: Deliveries a second, over all replicas.
field.retention: Retention
field.retention.hint: How long done messages are kept.
field.ordered: Ordered
field.ordered.hint: Deliver the messages of each key one at a time, in the order of their confirms.
field.check_url: Check URL
field.check_url.hint: RMQ posts an unconfirmed message here, to ask whether its transaction committed.
field.check_after: First check after
field.check_timeout: Check timeout
field.check_attempts: Most checks
field.secret: Signing secret
field.secret.hint: Optional. Requests are signed with it. If it is plain text, its whsec_ form is shown once after you save.
field.generate_secret: Generate a new signing secret
field.generate_secret.hint: It is shown once, after you save.
field.secret_headers: Secret headers
field.secret_headers.hint: "Optional. One a line, such as Authorization: Basic user:password or X-Api-Key: value. Only their names are shown again. Stored ones stay, but a changed URL needs them again."
field.remove_secret_header: Remove the stored header {{.Name}}
field.forget_secret: Do not save the secret or password that I typed
value.signed_twice: Signed with two secrets
field.end_overlap: Stop signing with the previous secret
field.end_overlap.hint: Do this once every receiver has the current one, or if the previous one has leaked.
field.no_overlap: When the secret changes, stop using the old one at once
field.no_overlap.hint: Do this after a leak. Otherwise requests are signed with both, so that receivers can change over one by one.
field.remove_secret: Remove the stored secret
secret.once: Copy this for the receiver now
secret.once.hint: It is the signing secret in the form that a Standard Webhooks library takes, and is shown only this once.
secret.of_check: Signing secret of the check URL
secret.of_webhook: Signing secret of the webhook
field.type: Type
field.routing_key: Routing key
field.match: Match
field.limit: Limit
field.limit.hint: "Try a few first: the job stops after this many."
field.job_rate: Messages a second
field.job_rate.hint: Spares a consumer that has just recovered.
field.reason: Reason (optional)
field.reason.hint: It goes into the timeline and the audit log.
field.current_password: Current password
field.new_password: New password
field.new_password.hint: At least 10 characters.
field.repeat: Repeat it
field.disabled: Disabled
field.disabled.hint: Their sessions end, and they cannot sign in.
field.permissions: Permissions
field.patterns: Limited to
field.patterns.hint: Names of queues, topics and producers, with spaces between. A * stands for any text, as in orders.*
field.expires: Expires
field.expires.hint: Leave empty for never.
value.active: Active
value.by_key: By key
value.default: Default
value.every_name: Every name
value.expired: Expired
value.never: Never
value.no_limit: No limit
value.one_attempt: One attempt only
value.signed: Signed
value.yes: "Yes"

# Access
users.about: People who sign in to the console.
users.none: No users yet
users.none.hint: Give each person a user, so that the audit log names them.
user.new: New user
roles.about: A role is a set of permissions, for all names or for some. Nobody can grant more than they hold.
role.new: New role
role.built_in: Built in
role.built_in.hint: A built-in role cannot be changed.
role.about.admin: Everything
role.about.operator: Reads messages and resolves their problems
role.about.viewer: Reads settings and messages, without bodies
role.about.auditor: Reads the audit log, settings and messages, without bodies
role.about.application: Sends, consumes, and declares its own queues and topics
role.about.producer: Sends messages
role.about.consumer: Receives and acknowledges messages
role.about.scheduler: For rmq-schedule
permission.produce: Produce
permission.produce.hint: Send, confirm and cancel messages
permission.consume: Consume
permission.consume.hint: Receive, acknowledge and fail messages
permission.subscribe: Subscribe
permission.subscribe.hint: Bind your own queues to a topic, and so get its messages
permission.read: Read
permission.read.hint: See settings, counts and messages
permission.read_bodies: Read bodies
permission.read_bodies.hint: See bodies and headers
permission.operate: Operate
permission.operate.hint: Resend, redeliver, discard, decide, backfill, pause, and forget outboxes
permission.write_queues: Write queues
permission.write_queues.hint: Change queues, topics and producers
permission.audit: Audit
permission.audit.hint: Read and export the audit log
permission.administer: Administer
permission.administer.hint: Users, roles, tokens and the audit log
permission.schedule: Schedule
permission.schedule.hint: The calls that rmq-schedule makes
tokens.about: Credentials for programs. Only their hashes are stored. A use shows here within 5 seconds.
tokens.none: No API tokens yet
tokens.none.hint: Give each program a token of its own, with no more roles than it needs.
token.new: New token
token.secret: Secret
token.current_used: "The current secret was last used:"
token.previous_used: "The previous secret was last used:"
token.previous_until: "The previous secret works until:"
token.end_overlap: End the previous secret now
token.rotate: Make a new secret
token.rotate.hint: The current secret then goes on working for 24 hours, so that programs can change over one by one. An earlier one ends at once.
field.leaked: The current secret has leaked
field.leaked.hint: Every program that uses it is then refused within 5 seconds.
flash.overlap_ended: The previous secret stops working within 5 seconds.
token.once: Copy this token now
token.once.hint: It is shown only this once.
audit.about: Who did what, newest first. To see each message that a job has discarded, search by its id or its queue.
audit.queue: Queue or topic
audit.from: From
audit.to: Before
job.within: "Only within: {{.Patterns}}"
audit.none: No entry matches
audit.none.hint: Each field must match exactly.

# Outboxes
outboxes.about: Messages that wait in your programs' own databases, as their relays report them.
outboxes.none: No relay has reported yet
outboxes.none.hint: An outbox appears here once its relay runs, in your Go program or as rmq relay.
outbox.state.working: Relay running
outbox.state.failing: Failing
outbox.state.silent: Silent
outbox.state.stopped: Stopped
outbox.state.unknown: Waiting for a relay
relay.status.working: Working
relay.status.standing_by: Standing by
relay.status.failing: Failing
relay.status.stopped: Stopped
relay.status.silent: Silent
outbox.id: Id
outbox.error: Error
outbox.waiting: Waiting rows
outbox.parked: Parked rows
outbox.oldest: Oldest row
outbox.oldest.row: "{{.ID}}, for {{.Destination}}, has waited {{.Span}}"
outbox.counted: Counted
outbox.counted.never: No relay has counted the rows yet.
outbox.destinations: Destinations
outbox.partial: Your roles cover only some of this outbox's queues and topics. Other rows, the number of waiting rows and the relays' errors are not shown.
outbox.first: "First: {{.ID}}"
outbox.retried: The relay retries
outbox.needs_person: Needs a person
outbox.needs_person.how: "Rows that need a person stay parked. Fix the cause and call Unpark in Go, or call Discard to delete a row. This SQL, in the outbox's own database, tries them all again:"
outbox.ungrouped:
  one: "{{.Count}} more parked row is in a smaller group."
  other: "{{.Count}} more parked rows are in smaller groups."
outbox.relay: Relay
outbox.heard: Last heard
button.forget: Forget
outbox.forget.title: Forget {{.Name}}?
outbox.forget.text: Do this only if the outbox is retired. Its alerts end, and rows that are still in its table stay there unsent. It comes back if a relay reports again.
flash.outbox_forgotten: The outbox is forgotten.
alert.open_outbox: Open the outbox
warning.outbox_failing: The relay of outbox {{.Outbox}} cannot forward
warning.outbox_failing.hint: Its rows wait until the cause is fixed. The relay's log has the error too.
warning.outbox_silent: The relay of outbox {{.Outbox}} has gone silent
warning.outbox_silent.hint: Check that a relay runs and can reach RMQ. If the outbox is retired, an operator can forget it.
warning.outbox_stopped: The last relay of outbox {{.Outbox}} has stopped
warning.outbox_stopped.hint: Its rows wait until a relay starts. If the outbox is retired, an operator can forget it.
warning.outbox_parked: Outbox {{.Outbox}} has parked rows
warning.outbox_parked.hint: Their transactions committed, but RMQ did not take the messages. Later rows with the same key wait behind them.
warning.outbox_overdue: A row of outbox {{.Outbox}} has waited over 5 minutes
warning.outbox_overdue.hint: Its message has not reached RMQ, as far as the latest report tells.

# Reconciliation
reconcile.about: Check your own list against a queue or topic, or balance one over a period.
reconcile.topic: Or topic
reconcile.from: From
reconcile.from.hint: With a list, a period also finds the messages that the list lacks.
reconcile.list: List
reconcile.balance: "None: balance the period"
reconcile.ids: Message ids
reconcile.keys: Business keys
reconcile.column: Column
reconcile.column.hint: Its header or its number, if the list has several.
reconcile.file: A file, as psql or a spreadsheet writes it
reconcile.entries: Or paste the list
reconcile.accept: These are no difference
reconcile.all: List every fate, and not only the differences
reconcile.download: Download the report
reconcile.ok: There is no difference.
reconcile.differences:
  one: There is {{.Count}} difference.
  other: There are {{.Count}} differences.
reconcile.incomplete: The period starts before the end of retention, so a part of it cannot be checked.
reconcile.nothing_purged: Nothing has been purged.
reconcile.kept_from: Retention ends at {{.Time}}. Messages from before then may be purged.
reconcile.done_on_broker: In {{.Queues}}, done means only that RabbitMQ has taken the message.
reconcile.accepted: Accepted
reconcile.listed: Listed
reconcile.repeated: Repeated lines
reconcile.empty: Empty lines, which may be NULLs
reconcile.unlisted: Not in the list
reconcile.no_period: Not checked, because there is no period
reconcile.total: Total
reconcile.no_queue: No queue
reconcile.entry: Id or key
reconcile.fate: Fate
reconcile.messages:
  one: "{{.Count}} message"
  other: "{{.Count}} messages"
reconcile.more: These are the first {{.Count}}. The download has them all.
fate.done: Done
fate.on_its_way: On its way
fate.dead: Dead
fate.discarded: Discarded
fate.cancelled: Cancelled
fate.unknown: Unknown
fate.possibly_purged: Possibly purged

# The API reference
reference.about: Every route of the JSON API. For tools, the same is at
reference.calling: Making a call
reference.calling.text: "Send JSON, with an API token as a bearer token. A call that names a message id is safe to repeat. A list comes in pages: pass its next_cursor as cursor, until that is empty."
reference.errors: Only an error with the code UNAVAILABLE is worth a retry. Every error is a
reference.objects: Objects
reference.public: It needs no token.
reference.parameters: Parameters
reference.body: "Request:"
reference.reply: "Reply:"
reference.no_reply: The reply has no body.
reference.required: required
