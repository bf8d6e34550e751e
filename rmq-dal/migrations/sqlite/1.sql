-- The body is last, so that SQLite reads the other columns without walking through it.
CREATE TABLE IF NOT EXISTS rmq_messages (
  id TEXT NOT NULL PRIMARY KEY,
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
  state TEXT NOT NULL,
  lane TEXT NOT NULL,
  queue TEXT NOT NULL,
  topic TEXT NOT NULL,
  routing_key TEXT NOT NULL,
  msg_key TEXT NOT NULL,
  producer TEXT NOT NULL,
  content_type TEXT NOT NULL,
  parent_id TEXT NOT NULL,
  ahead_id TEXT NOT NULL,
  behind_id TEXT NOT NULL,
  reason TEXT NOT NULL,
  routes TEXT NOT NULL,
  digest BLOB,
  headers BLOB,
  body BLOB
);

CREATE INDEX IF NOT EXISTS rmq_messages_agenda ON rmq_messages (step, lane, due_at);

CREATE INDEX IF NOT EXISTS rmq_messages_browse ON rmq_messages (queue, state, created_at, id);

-- SQLite uses a partial index only for queries that repeat its condition.
CREATE INDEX IF NOT EXISTS rmq_messages_key ON rmq_messages (msg_key, created_at) WHERE msg_key <> '';

CREATE TABLE IF NOT EXISTS rmq_events (
  message_id TEXT NOT NULL,
  version BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  kind TEXT NOT NULL,
  actor TEXT NOT NULL,
  detail TEXT NOT NULL,
  PRIMARY KEY (message_id, version)
);

CREATE TABLE IF NOT EXISTS rmq_lines (
  id TEXT NOT NULL PRIMARY KEY,
  last_id TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_catalog (
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  revision BIGINT NOT NULL,
  settings BLOB,
  PRIMARY KEY (kind, name)
);

CREATE INDEX IF NOT EXISTS rmq_catalog_revision ON rmq_catalog (revision);

CREATE TABLE IF NOT EXISTS rmq_queue_marks (
  queue TEXT NOT NULL PRIMARY KEY,
  answered_lease BIGINT NOT NULL,
  rate_used_until BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_activity (
  minute BIGINT NOT NULL,
  queue TEXT NOT NULL,
  confirmed BIGINT NOT NULL,
  delivered BIGINT NOT NULL,
  done BIGINT NOT NULL,
  failed BIGINT NOT NULL,
  dead BIGINT NOT NULL,
  PRIMARY KEY (minute, queue)
);

CREATE TABLE IF NOT EXISTS rmq_imports (
  id TEXT NOT NULL PRIMARY KEY,
  state TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_meta (
  name TEXT NOT NULL PRIMARY KEY,
  value BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_accounts (
  id TEXT NOT NULL PRIMARY KEY,
  roles TEXT NOT NULL,
  secret_hash TEXT NOT NULL,
  disabled BOOLEAN NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  last_used_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_roles (
  name TEXT NOT NULL PRIMARY KEY,
  description TEXT NOT NULL,
  permissions TEXT NOT NULL,
  patterns TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_sessions (
  hash TEXT NOT NULL PRIMARY KEY,
  account_id TEXT NOT NULL,
  expires_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_login_tries (
  subject TEXT NOT NULL PRIMARY KEY,
  tries INTEGER NOT NULL,
  expires_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_audit (
  id TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  target TEXT NOT NULL,
  detail TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS rmq_audit_actor ON rmq_audit (actor, id);

CREATE INDEX IF NOT EXISTS rmq_audit_action ON rmq_audit (action, id);

CREATE INDEX IF NOT EXISTS rmq_audit_target ON rmq_audit (target, id);

CREATE INDEX IF NOT EXISTS rmq_audit_age ON rmq_audit (created_at);

CREATE TABLE IF NOT EXISTS rmq_jobs (
  id TEXT NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  state TEXT NOT NULL,
  due_at BIGINT NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  finished_at BIGINT NOT NULL,
  changed BIGINT NOT NULL,
  skipped BIGINT NOT NULL,
  remark TEXT NOT NULL,
  request BLOB,
  progress BLOB
);

CREATE INDEX IF NOT EXISTS rmq_jobs_due ON rmq_jobs (state, due_at);

INSERT INTO rmq_meta (name, value) VALUES ('catalog_revision', 0) ON CONFLICT DO NOTHING;

INSERT INTO rmq_meta (name, value) VALUES ('scheduler_seen', 0) ON CONFLICT DO NOTHING;

INSERT INTO rmq_meta (name, value) VALUES ('directory_version', 0) ON CONFLICT DO NOTHING;
