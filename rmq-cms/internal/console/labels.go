package console

import (
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// labels has the key of the label for each of the API's names that an error or a change of settings can be about.
var labels = map[string]string{
	"name": "field.name", "description": "field.description", "type": "field.type", "bindings": "topic.bindings",
	"target.kind": "field.target", "target.exchange": "field.exchange", "target.queue": "field.target_queue", "target.queue_type": "field.queue_type",
	"target.max_priority": "field.max_priority", "target.url": "field.webhook_url", "target.timeout": "field.webhook_timeout",
	"done_on": "field.done_on", "resend": "field.resend", "ack_timeout": "field.ack_timeout", "rate": "field.rate", "retention": "field.retention",
	"ordered": "field.ordered", "check.url": "field.check_url", "check.after": "field.check_after", "check.timeout": "field.check_timeout",
	"check.max_attempts": "field.check_attempts", "secret": "field.secret", "has_secret": "field.secret", "generate_secret": "field.generate_secret",
	"has_previous_secret": "value.signed_twice", "secret_headers": "field.secret_headers", "secret_header_names": "field.secret_headers",
	"roles": "nav.roles", "permissions": "field.permissions", "patterns": "field.patterns", "disabled": "field.disabled", "expires_at": "field.expires",
	"password": "login.password", "current_password": "field.current_password",
	"id": "column.id", "key": "column.key", "queue": "column.queue", "to_queue": "column.queue", "topic": "column.topic", "state": "column.state",
	"from": "audit.from", "to": "audit.to", "changed_from": "filter.changed_from", "changed_to": "filter.changed_to", "job": "column.job",
	"reason": "column.reason", "reason_group": "column.reason", "exact_reason": "column.reason", "reason_text": "filter.reason_text",
	"action": "column.action", "actor": "column.actor", "limit": "field.limit", "inbox": "field.inbox", "cursor": "pager.label",
	"list": "reconcile.list", "column": "reconcile.column", "body": "message.body", "headers": "message.headers",
}

// label returns what the console calls one of the API's fields, or nothing.
func (d *display) label(name string) string {
	for _, known := range []string{name, name[strings.LastIndex(name, ".")+1:]} {
		if key := labels[known]; key != "" {
			return d.T(key)
		}
	}
	return ""
}

// faultText words an error that stands apart from its field.
func (d *display) faultText(e *spec.Error) string {
	if label := d.label(e.Field); label != "" {
		return d.T("filter.tag", "Name", label, "Value", e.Message)
	}
	return e.Message
}
