package dal

// The tables of people, programs and their deeds. The hot path writes to none of them.
func adminTables() []table {
	return []table{{
		name: "rmq_accounts",
		columns: `id {key} NOT NULL PRIMARY KEY, roles {text} NOT NULL, secret_hash {key} NOT NULL, disabled BOOLEAN NOT NULL,
			created_by {key} NOT NULL, created_at BIGINT NOT NULL, expires_at BIGINT NOT NULL, last_used_at BIGINT NOT NULL`,
	}, {
		name:    "rmq_roles",
		columns: `name {key} NOT NULL PRIMARY KEY, description {text} NOT NULL, permissions {key} NOT NULL, patterns {text} NOT NULL`,
	}, {
		name:    "rmq_sessions",
		columns: `hash {key} NOT NULL PRIMARY KEY, account_id {key} NOT NULL, expires_at BIGINT NOT NULL`,
	}, {
		name:    "rmq_login_tries",
		columns: `subject {key} NOT NULL PRIMARY KEY, tries INTEGER NOT NULL, expires_at BIGINT NOT NULL`,
	}, {
		name: "rmq_audit",
		columns: `id {key} NOT NULL PRIMARY KEY, created_at BIGINT NOT NULL,
			actor {key} NOT NULL, action {key} NOT NULL, target {key} NOT NULL, detail {text} NOT NULL`,
		indexes: []index{
			{name: "rmq_audit_actor", columns: "actor, id"},
			{name: "rmq_audit_action", columns: "action, id"},
			{name: "rmq_audit_target", columns: "target, id"},
			{name: "rmq_audit_age", columns: "created_at"},
		},
	}, {
		name: "rmq_jobs",
		columns: `id {key} NOT NULL PRIMARY KEY, version BIGINT NOT NULL, state {key} NOT NULL, due_at BIGINT NOT NULL,
			created_by {key} NOT NULL, created_at BIGINT NOT NULL, finished_at BIGINT NOT NULL,
			changed BIGINT NOT NULL, skipped BIGINT NOT NULL, remark {text} NOT NULL, request {blob}, progress {blob}`,
		indexes: []index{{name: "rmq_jobs_due", columns: "state, due_at"}},
	}}
}
