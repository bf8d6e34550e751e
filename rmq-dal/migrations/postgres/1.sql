CREATE TABLE IF NOT EXISTS rmq_messages (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  confirmed_at BIGINT NOT NULL,
  leased_at BIGINT NOT NULL,
  changed_at BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  delay_ms BIGINT NOT NULL,
  deliver_at BIGINT NOT NULL,
  delivery BIGINT NOT NULL,
  step INTEGER NOT NULL,
  flags INTEGER NOT NULL,
  attempts INTEGER NOT NULL,
  checks INTEGER NOT NULL,
  size INTEGER NOT NULL,
  state TEXT COLLATE "C" NOT NULL,
  lane TEXT COLLATE "C" NOT NULL,
  queue TEXT COLLATE "C" NOT NULL,
  topic TEXT COLLATE "C" NOT NULL,
  routing_key TEXT COLLATE "C" NOT NULL,
  msg_key TEXT COLLATE "C" NOT NULL,
  producer TEXT COLLATE "C" NOT NULL,
  content_type TEXT COLLATE "C" NOT NULL,
  parent_id TEXT COLLATE "C" NOT NULL,
  ahead_id TEXT COLLATE "C" NOT NULL,
  behind_id TEXT COLLATE "C" NOT NULL,
  reason TEXT COLLATE "C" NOT NULL,
  routes TEXT COLLATE "C" NOT NULL,
  digest BYTEA,
  headers BYTEA,
  body BYTEA
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

-- Once a vacuum has found the table empty, the planner would as soon read a whole index for the sake of a later
-- column, for each row. IS NOT NULL always holds, but only a query that names the first column proves it.
CREATE INDEX IF NOT EXISTS rmq_messages_agenda ON rmq_messages (step, lane, due_at) WHERE step IS NOT NULL;

CREATE INDEX IF NOT EXISTS rmq_messages_browse ON rmq_messages (queue, state, created_at, id) WHERE queue IS NOT NULL;

CREATE INDEX IF NOT EXISTS rmq_messages_key ON rmq_messages (msg_key, created_at) WHERE msg_key <> '';

CREATE TABLE IF NOT EXISTS rmq_events (
  message_id TEXT COLLATE "C" NOT NULL,
  version BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  actor TEXT COLLATE "C" NOT NULL,
  detail TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (message_id, version)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

CREATE TABLE IF NOT EXISTS rmq_lines (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  last_id TEXT COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

CREATE TABLE IF NOT EXISTS rmq_catalog (
  kind TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  revision BIGINT NOT NULL,
  settings BYTEA,
  PRIMARY KEY (kind, name)
);

CREATE INDEX IF NOT EXISTS rmq_catalog_revision ON rmq_catalog (revision);

CREATE TABLE IF NOT EXISTS rmq_queue_marks (
  queue TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  answered_lease BIGINT NOT NULL,
  rate_used_until BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_activity (
  minute BIGINT NOT NULL,
  queue TEXT COLLATE "C" NOT NULL,
  confirmed BIGINT NOT NULL,
  delivered BIGINT NOT NULL,
  done BIGINT NOT NULL,
  failed BIGINT NOT NULL,
  dead BIGINT NOT NULL,
  PRIMARY KEY (minute, queue)
);

CREATE TABLE IF NOT EXISTS rmq_imports (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  state TEXT COLLATE "C" NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_meta (
  name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  value BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_accounts (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  roles TEXT COLLATE "C" NOT NULL,
  secret_hash TEXT COLLATE "C" NOT NULL,
  disabled BOOLEAN NOT NULL,
  created_by TEXT COLLATE "C" NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  last_used_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_roles (
  name TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  description TEXT COLLATE "C" NOT NULL,
  permissions TEXT COLLATE "C" NOT NULL,
  patterns TEXT COLLATE "C" NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_sessions (
  hash TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  account_id TEXT COLLATE "C" NOT NULL,
  expires_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_login_tries (
  subject TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  tries INTEGER NOT NULL,
  expires_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_audit (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor TEXT COLLATE "C" NOT NULL,
  action TEXT COLLATE "C" NOT NULL,
  target TEXT COLLATE "C" NOT NULL,
  detail TEXT COLLATE "C" NOT NULL
);

CREATE INDEX IF NOT EXISTS rmq_audit_actor ON rmq_audit (actor, id);

CREATE INDEX IF NOT EXISTS rmq_audit_action ON rmq_audit (action, id);

CREATE INDEX IF NOT EXISTS rmq_audit_target ON rmq_audit (target, id);

CREATE INDEX IF NOT EXISTS rmq_audit_age ON rmq_audit (created_at);

CREATE TABLE IF NOT EXISTS rmq_jobs (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  state TEXT COLLATE "C" NOT NULL,
  due_at BIGINT NOT NULL,
  created_by TEXT COLLATE "C" NOT NULL,
  created_at BIGINT NOT NULL,
  finished_at BIGINT NOT NULL,
  changed BIGINT NOT NULL,
  skipped BIGINT NOT NULL,
  remark TEXT COLLATE "C" NOT NULL,
  request BYTEA,
  progress BYTEA
);

CREATE INDEX IF NOT EXISTS rmq_jobs_due ON rmq_jobs (state, due_at);

INSERT INTO rmq_meta (name, value) VALUES ('catalog_revision', 0) ON CONFLICT DO NOTHING;

INSERT INTO rmq_meta (name, value) VALUES ('scheduler_seen', 0) ON CONFLICT DO NOTHING;

INSERT INTO rmq_meta (name, value) VALUES ('directory_version', 0) ON CONFLICT DO NOTHING;

-- It is volatile, so it reads the revision as it is once the lock is held.
CREATE OR REPLACE FUNCTION rmq_guard(revision BIGINT, rows_match BOOLEAN) RETURNS VOID LANGUAGE plpgsql VOLATILE AS $$
BEGIN
	PERFORM pg_advisory_xact_lock_shared('rmq_catalog'::regclass::oid::bigint);
	IF NOT rows_match OR revision <> (SELECT value FROM rmq_meta WHERE name = 'catalog_revision') THEN
		RAISE serialization_failure USING MESSAGE = 'rmq: a row or a setting changed meanwhile; the service retries';
	END IF;
END $$;
