ALTER TABLE rmq_accounts ADD COLUMN previous_hash TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_accounts ADD COLUMN previous_until BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_accounts ADD COLUMN previous_used_at BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_audit ADD COLUMN queue TEXT NOT NULL DEFAULT '';

CREATE INDEX IF NOT EXISTS rmq_audit_queue ON rmq_audit (queue, id);

ALTER TABLE rmq_audit ADD COLUMN origin TEXT NOT NULL DEFAULT '';

CREATE INDEX IF NOT EXISTS rmq_audit_origin ON rmq_audit (origin, id) WHERE origin <> '';

UPDATE rmq_audit SET queue = target WHERE action LIKE 'queue.%' OR action LIKE 'topic.%';

CREATE TABLE IF NOT EXISTS rmq_audit_bulk (
  id TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  target TEXT NOT NULL,
  queue TEXT NOT NULL,
  origin TEXT NOT NULL,
  detail TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_target ON rmq_audit_bulk (target, id);

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_origin ON rmq_audit_bulk (origin, id) WHERE origin <> '';

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_actor ON rmq_audit_bulk (actor, id);

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_queue ON rmq_audit_bulk (queue, id);

ALTER TABLE rmq_records ADD COLUMN sender TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_new_work ADD COLUMN decider TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_new_work ADD COLUMN acknowledger TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_new_work ADD COLUMN repairs BLOB;

ALTER TABLE rmq_work ADD COLUMN decider TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_work ADD COLUMN acknowledger TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_work ADD COLUMN repairs BLOB;

ALTER TABLE rmq_finished ADD COLUMN decider TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_finished ADD COLUMN acknowledger TEXT NOT NULL DEFAULT '';

ALTER TABLE rmq_finished ADD COLUMN repairs BLOB;

CREATE TABLE IF NOT EXISTS rmq_job_messages (
  job_id TEXT NOT NULL,
  message_created_at BIGINT NOT NULL,
  message_id TEXT NOT NULL,
  job_changed_at BIGINT NOT NULL,
  PRIMARY KEY (job_id, message_created_at, message_id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS rmq_purged (
  destination TEXT NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS rmq_accepted (
  destination TEXT NOT NULL,
  minute BIGINT NOT NULL,
  messages BIGINT NOT NULL,
  PRIMARY KEY (destination, minute)
) WITHOUT ROWID;
