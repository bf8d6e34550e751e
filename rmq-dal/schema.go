package dal

// The indexes of rmq_messages. Each costs the hot path three writes a message.
const (
	agendaIndex = "rmq_messages_agenda" // what is due; finished rows sit apart, under their own steps
	browseIndex = "rmq_messages_browse" // operators' lists and counts
	keyIndex    = "rmq_messages_key"    // search by key; holds only rows that have one
)

func migrations() []migration {
	return []migration{{version: 1, statements: firstSchema}}
}

func firstSchema(d dialect) []string {
	var statements []string
	for _, t := range append(messageTables(), adminTables()...) {
		statements = append(statements, d.create(t)...)
	}
	for _, name := range []string{metaRevision, metaSchedulerSeen, metaDirectory} {
		statements = append(statements, "INSERT INTO rmq_meta (name, value) VALUES ('"+name+"', 0) ON "+
			d.keepOnConflict("name"))
	}
	return append(statements, d.routines()...)
}

// Times are Unix milliseconds, and 0 when not set.
func messageTables() []table {
	return []table{{
		name: "rmq_messages", churns: true,
		// The body is last, so that SQLite reads the other columns without walking through it.
		columns: `id {key} NOT NULL PRIMARY KEY, version BIGINT NOT NULL,
			created_at BIGINT NOT NULL, confirmed_at BIGINT NOT NULL, leased_at BIGINT NOT NULL, changed_at BIGINT NOT NULL,
			due_at BIGINT NOT NULL, delay_ms BIGINT NOT NULL, deliver_at BIGINT NOT NULL, delivery BIGINT NOT NULL,
			step INTEGER NOT NULL, flags INTEGER NOT NULL, attempts INTEGER NOT NULL, checks INTEGER NOT NULL, size INTEGER NOT NULL,
			state {key} NOT NULL, lane {key} NOT NULL, queue {key} NOT NULL, topic {key} NOT NULL, routing_key {key} NOT NULL,
			msg_key {key} NOT NULL, producer {key} NOT NULL, content_type {key} NOT NULL,
			parent_id {key} NOT NULL, ahead_id {key} NOT NULL, behind_id {key} NOT NULL,
			reason {text} NOT NULL, routes {text} NOT NULL, digest {blob}, headers {blob}, body {blob}`,
		indexes: []index{
			{name: agendaIndex, columns: "step, lane, due_at"},
			{name: browseIndex, columns: "queue, state, created_at, id"},
			{name: keyIndex, columns: "msg_key, created_at", where: "msg_key <> ''"},
		},
	}, {
		name: "rmq_events", churns: true,
		columns: `message_id {key} NOT NULL, version BIGINT NOT NULL, created_at BIGINT NOT NULL,
			kind {key} NOT NULL, actor {key} NOT NULL, detail {text} NOT NULL, PRIMARY KEY (message_id, version)`,
	}, {
		name: "rmq_lines", churns: true,
		columns: `id {key} NOT NULL PRIMARY KEY, last_id {key} NOT NULL`,
	}, {
		name:    "rmq_catalog",
		columns: `kind {key} NOT NULL, name {key} NOT NULL, revision BIGINT NOT NULL, settings {blob}, PRIMARY KEY (kind, name)`,
		indexes: []index{{name: "rmq_catalog_revision", columns: "revision"}},
	}, {
		name:    "rmq_queue_marks",
		columns: `queue {key} NOT NULL PRIMARY KEY, answered_lease BIGINT NOT NULL, rate_used_until BIGINT NOT NULL`,
	}, {
		name: "rmq_activity",
		columns: `minute BIGINT NOT NULL, queue {key} NOT NULL, confirmed BIGINT NOT NULL, delivered BIGINT NOT NULL,
			done BIGINT NOT NULL, failed BIGINT NOT NULL, dead BIGINT NOT NULL, PRIMARY KEY (minute, queue)`,
	}, {
		name:    "rmq_imports",
		columns: `id {key} NOT NULL PRIMARY KEY, state {key} NOT NULL`,
	}, {
		name:    "rmq_meta",
		columns: `name {key} NOT NULL PRIMARY KEY, value BIGINT NOT NULL`,
	}}
}
