-- A replica of format 1 that still runs loses its tables, so it can neither write nor fail a job.
ALTER TABLE rmq_messages RENAME TO rmq_format1_messages;

ALTER TABLE rmq_jobs RENAME TO rmq_bulk_jobs;

ALTER TABLE rmq_lines RENAME TO rmq_key_chains;

ALTER TABLE rmq_queue_marks RENAME TO rmq_watermarks;

-- Without these two rows, it also reports that it is not ready and sends its callers elsewhere.
UPDATE rmq_meta SET name = 'settings_revision' WHERE name = 'catalog_revision';

UPDATE rmq_meta SET name = 'accounts_version' WHERE name = 'directory_version';

INSERT INTO rmq_meta (name, value) VALUES ('discard_count', 0) ON CONFLICT DO NOTHING;

-- The body is last, so that SQLite reads the other columns without walking through it.
CREATE TABLE IF NOT EXISTS rmq_records (
  id TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL DEFAULT 0,
  delay_ms BIGINT NOT NULL DEFAULT 0,
  deliver_at BIGINT NOT NULL DEFAULT 0,
  size INTEGER NOT NULL DEFAULT 0,
  topic TEXT NOT NULL DEFAULT '',
  parent_id TEXT NOT NULL DEFAULT '',
  routing_key TEXT NOT NULL DEFAULT '',
  msg_key TEXT NOT NULL DEFAULT '',
  producer TEXT NOT NULL DEFAULT '',
  content_type TEXT NOT NULL DEFAULT '',
  digest BLOB,
  headers BLOB,
  body BLOB
);

CREATE INDEX IF NOT EXISTS rmq_records_key ON rmq_records (msg_key, created_at) WHERE msg_key <> '';

CREATE TABLE IF NOT EXISTS rmq_new_work (
  id TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL DEFAULT 0,
  version BIGINT NOT NULL DEFAULT 0,
  confirmed_at BIGINT NOT NULL DEFAULT 0,
  leased_at BIGINT NOT NULL DEFAULT 0,
  changed_at BIGINT NOT NULL DEFAULT 0,
  due_at BIGINT NOT NULL DEFAULT 0,
  delivery BIGINT NOT NULL DEFAULT 0,
  seq BIGINT NOT NULL DEFAULT 0,
  step INTEGER NOT NULL DEFAULT 0,
  flags INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  checks INTEGER NOT NULL DEFAULT 0,
  state TEXT NOT NULL DEFAULT '',
  partition_name TEXT NOT NULL DEFAULT '',
  queue TEXT NOT NULL DEFAULT '',
  topic TEXT NOT NULL DEFAULT '',
  previous_id TEXT NOT NULL DEFAULT '',
  next_id TEXT NOT NULL DEFAULT '',
  reason TEXT NOT NULL DEFAULT '',
  routes TEXT NOT NULL DEFAULT '',
  holder BLOB
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS rmq_new_work_age ON rmq_new_work (created_at);

CREATE TABLE IF NOT EXISTS rmq_work (
  id TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL DEFAULT 0,
  version BIGINT NOT NULL DEFAULT 0,
  confirmed_at BIGINT NOT NULL DEFAULT 0,
  leased_at BIGINT NOT NULL DEFAULT 0,
  changed_at BIGINT NOT NULL DEFAULT 0,
  due_at BIGINT NOT NULL DEFAULT 0,
  delivery BIGINT NOT NULL DEFAULT 0,
  seq BIGINT NOT NULL DEFAULT 0,
  step INTEGER NOT NULL DEFAULT 0,
  flags INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  checks INTEGER NOT NULL DEFAULT 0,
  state TEXT NOT NULL DEFAULT '',
  partition_name TEXT NOT NULL DEFAULT '',
  queue TEXT NOT NULL DEFAULT '',
  topic TEXT NOT NULL DEFAULT '',
  previous_id TEXT NOT NULL DEFAULT '',
  next_id TEXT NOT NULL DEFAULT '',
  reason TEXT NOT NULL DEFAULT '',
  routes TEXT NOT NULL DEFAULT '',
  holder BLOB
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS rmq_work_due ON rmq_work (step, partition_name, due_at);

CREATE INDEX IF NOT EXISTS rmq_work_browse ON rmq_work (queue, state, created_at, id);

CREATE TABLE IF NOT EXISTS rmq_finished (
  id TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL DEFAULT 0,
  version BIGINT NOT NULL DEFAULT 0,
  confirmed_at BIGINT NOT NULL DEFAULT 0,
  leased_at BIGINT NOT NULL DEFAULT 0,
  changed_at BIGINT NOT NULL DEFAULT 0,
  due_at BIGINT NOT NULL DEFAULT 0,
  delivery BIGINT NOT NULL DEFAULT 0,
  seq BIGINT NOT NULL DEFAULT 0,
  step INTEGER NOT NULL DEFAULT 0,
  flags INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  checks INTEGER NOT NULL DEFAULT 0,
  state TEXT NOT NULL DEFAULT '',
  partition_name TEXT NOT NULL DEFAULT '',
  queue TEXT NOT NULL DEFAULT '',
  topic TEXT NOT NULL DEFAULT '',
  previous_id TEXT NOT NULL DEFAULT '',
  next_id TEXT NOT NULL DEFAULT '',
  reason TEXT NOT NULL DEFAULT '',
  routes TEXT NOT NULL DEFAULT '',
  holder BLOB
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS rmq_finished_due ON rmq_finished (step, queue, due_at);

CREATE INDEX IF NOT EXISTS rmq_finished_browse ON rmq_finished (queue, state, created_at, id);

ALTER TABLE rmq_watermarks ADD COLUMN hold_reason TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_watermarks ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_accounts ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;

CREATE TABLE IF NOT EXISTS rmq_retired_tokens (
  hash TEXT NOT NULL PRIMARY KEY
);
