-- A replica of format 1 that still runs loses its tables, so it can neither write nor fail a job.
ALTER TABLE rmq_messages RENAME TO rmq_format1_messages;

ALTER TABLE rmq_jobs RENAME TO rmq_bulk_jobs;

ALTER TABLE rmq_lines RENAME TO rmq_key_chains;

ALTER TABLE rmq_queue_marks RENAME TO rmq_watermarks;

-- Without these two rows, it also reports that it is not ready and sends its callers elsewhere.
UPDATE rmq_meta SET name = 'settings_revision' WHERE name = 'catalog_revision';

UPDATE rmq_meta SET name = 'accounts_version' WHERE name = 'directory_version';

INSERT INTO rmq_meta (name, value) VALUES ('discard_count', 0) ON CONFLICT DO NOTHING;

CREATE TABLE IF NOT EXISTS rmq_records (
  created_at BIGINT NOT NULL DEFAULT 0,
  delay_ms BIGINT NOT NULL DEFAULT 0,
  deliver_at BIGINT NOT NULL DEFAULT 0,
  size INTEGER NOT NULL DEFAULT 0,
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  topic TEXT COLLATE "C" NOT NULL DEFAULT '',
  parent_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  routing_key TEXT COLLATE "C" NOT NULL DEFAULT '',
  msg_key TEXT COLLATE "C" NOT NULL DEFAULT '',
  producer TEXT COLLATE "C" NOT NULL DEFAULT '',
  content_type TEXT COLLATE "C" NOT NULL DEFAULT '',
  digest BYTEA,
  headers BYTEA,
  body BYTEA
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

CREATE INDEX IF NOT EXISTS rmq_records_key ON rmq_records (msg_key, created_at) WHERE msg_key <> '';

-- A confirm changes no indexed column, and the fillfactor keeps the new version in its page. The columns that it
-- changes lie side by side, because the WAL leaves out what both versions begin and end with.
-- In all three status tables, an empty value stands in for NULL, which would add 8 bytes to each row's header.
CREATE TABLE IF NOT EXISTS rmq_new_work (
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
  state TEXT COLLATE "C" NOT NULL DEFAULT '',
  partition_name TEXT COLLATE "C" NOT NULL DEFAULT '',
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  queue TEXT COLLATE "C" NOT NULL DEFAULT '',
  topic TEXT COLLATE "C" NOT NULL DEFAULT '',
  previous_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  next_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  reason TEXT COLLATE "C" NOT NULL DEFAULT '',
  routes TEXT COLLATE "C" NOT NULL DEFAULT '',
  holder BYTEA DEFAULT ''
) WITH (fillfactor = 50, vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

CREATE INDEX IF NOT EXISTS rmq_new_work_age ON rmq_new_work (created_at) WHERE created_at IS NOT NULL;

-- IS NOT NULL keeps the planner from reading a whole index for the sake of a later column, as in 1.sql.
CREATE TABLE IF NOT EXISTS rmq_work (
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
  state TEXT COLLATE "C" NOT NULL DEFAULT '',
  partition_name TEXT COLLATE "C" NOT NULL DEFAULT '',
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  queue TEXT COLLATE "C" NOT NULL DEFAULT '',
  topic TEXT COLLATE "C" NOT NULL DEFAULT '',
  previous_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  next_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  reason TEXT COLLATE "C" NOT NULL DEFAULT '',
  routes TEXT COLLATE "C" NOT NULL DEFAULT '',
  holder BYTEA DEFAULT ''
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

CREATE INDEX IF NOT EXISTS rmq_work_due ON rmq_work (step, partition_name, due_at) WHERE step IS NOT NULL;

CREATE INDEX IF NOT EXISTS rmq_work_browse ON rmq_work (queue, state, created_at, id) WHERE queue IS NOT NULL;

CREATE TABLE IF NOT EXISTS rmq_finished (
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
  state TEXT COLLATE "C" NOT NULL DEFAULT '',
  partition_name TEXT COLLATE "C" NOT NULL DEFAULT '',
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  queue TEXT COLLATE "C" NOT NULL DEFAULT '',
  topic TEXT COLLATE "C" NOT NULL DEFAULT '',
  previous_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  next_id TEXT COLLATE "C" NOT NULL DEFAULT '',
  reason TEXT COLLATE "C" NOT NULL DEFAULT '',
  routes TEXT COLLATE "C" NOT NULL DEFAULT '',
  holder BYTEA DEFAULT ''
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, autovacuum_vacuum_cost_limit = 2000);

CREATE INDEX IF NOT EXISTS rmq_finished_due ON rmq_finished (step, queue, due_at) WHERE step IS NOT NULL;

CREATE INDEX IF NOT EXISTS rmq_finished_browse ON rmq_finished (queue, state, created_at, id) WHERE queue IS NOT NULL;

ALTER TABLE rmq_watermarks ADD COLUMN hold_reason TEXT COLLATE "C" NOT NULL DEFAULT '';

ALTER TABLE rmq_watermarks ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_accounts ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;

CREATE TABLE IF NOT EXISTS rmq_retired_tokens (
  hash TEXT COLLATE "C" NOT NULL PRIMARY KEY
);

-- It is volatile, so it reads the revision as it is once the lock is held.
CREATE OR REPLACE FUNCTION rmq_guard(revision BIGINT, rows_match BOOLEAN) RETURNS VOID LANGUAGE plpgsql VOLATILE AS $$
BEGIN
	PERFORM pg_advisory_xact_lock_shared('rmq_catalog'::regclass::oid::bigint);
	IF NOT rows_match OR revision <> (SELECT value FROM rmq_meta WHERE name = 'settings_revision') THEN
		RAISE serialization_failure USING MESSAGE = 'rmq: a row or a setting changed meanwhile; the service retries';
	END IF;
END $$;
