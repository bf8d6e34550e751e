ALTER TABLE rmq_accounts ADD COLUMN previous_hash TEXT COLLATE "C" NOT NULL DEFAULT '';

ALTER TABLE rmq_accounts ADD COLUMN previous_until BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_accounts ADD COLUMN previous_used_at BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_audit ADD COLUMN queue TEXT COLLATE "C" NOT NULL DEFAULT '';

CREATE INDEX IF NOT EXISTS rmq_audit_queue ON rmq_audit (queue, id);

ALTER TABLE rmq_audit ADD COLUMN origin TEXT COLLATE "C" NOT NULL DEFAULT '';

CREATE INDEX IF NOT EXISTS rmq_audit_origin ON rmq_audit (origin, id) WHERE origin <> '';

UPDATE rmq_audit SET queue = target WHERE action LIKE 'queue.%' OR action LIKE 'topic.%';

CREATE TABLE IF NOT EXISTS rmq_audit_bulk (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor TEXT COLLATE "C" NOT NULL,
  action TEXT COLLATE "C" NOT NULL,
  target TEXT COLLATE "C" NOT NULL,
  queue TEXT COLLATE "C" NOT NULL,
  origin TEXT COLLATE "C" NOT NULL,
  detail TEXT COLLATE "C" NOT NULL
);

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_target ON rmq_audit_bulk (target, id);

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_origin ON rmq_audit_bulk (origin, id) WHERE origin <> '';

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_actor ON rmq_audit_bulk (actor, id);

CREATE INDEX IF NOT EXISTS rmq_audit_bulk_queue ON rmq_audit_bulk (queue, id);

ALTER TABLE rmq_records ADD COLUMN sender TEXT COLLATE "C" NOT NULL DEFAULT '';

ALTER TABLE rmq_new_work ADD COLUMN decider TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN acknowledger TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN repairs BYTEA DEFAULT '';

ALTER TABLE rmq_work ADD COLUMN decider TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN acknowledger TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN repairs BYTEA DEFAULT '';

ALTER TABLE rmq_finished ADD COLUMN decider TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN acknowledger TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN repairs BYTEA DEFAULT '';

CREATE TABLE IF NOT EXISTS rmq_job_messages (
  job_id TEXT COLLATE "C" NOT NULL,
  message_created_at BIGINT NOT NULL,
  message_id TEXT COLLATE "C" NOT NULL,
  job_changed_at BIGINT NOT NULL,
  PRIMARY KEY (job_id, message_created_at, message_id)
);

CREATE TABLE IF NOT EXISTS rmq_purged (
  destination TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS rmq_accepted (
  destination TEXT COLLATE "C" NOT NULL,
  minute BIGINT NOT NULL,
  messages BIGINT NOT NULL,
  PRIMARY KEY (destination, minute)
);
