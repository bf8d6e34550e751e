ALTER TABLE rmq_accounts ADD COLUMN previous_hash VARBINARY(255) NOT NULL DEFAULT '';

ALTER TABLE rmq_accounts ADD COLUMN previous_until BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_accounts ADD COLUMN previous_used_at BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_audit ADD COLUMN queue VARBINARY(255) NOT NULL DEFAULT '', ADD INDEX rmq_audit_queue (queue, id);

ALTER TABLE rmq_audit ADD COLUMN origin VARBINARY(255) NOT NULL DEFAULT '', ADD INDEX rmq_audit_origin (origin, id);

UPDATE rmq_audit SET queue = target WHERE action LIKE 'queue.%' OR action LIKE 'topic.%';

CREATE TABLE IF NOT EXISTS rmq_audit_bulk (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor VARBINARY(255) NOT NULL,
  action VARBINARY(255) NOT NULL,
  target VARBINARY(255) NOT NULL,
  queue VARBINARY(255) NOT NULL,
  origin VARBINARY(255) NOT NULL,
  detail MEDIUMBLOB NOT NULL,
  INDEX rmq_audit_bulk_target (target, id),
  INDEX rmq_audit_bulk_origin (origin, id),
  INDEX rmq_audit_bulk_actor (actor, id),
  INDEX rmq_audit_bulk_queue (queue, id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

ALTER TABLE rmq_records ADD COLUMN sender VARBINARY(255) NOT NULL DEFAULT '';

ALTER TABLE rmq_new_work ADD COLUMN decider VARBINARY(255) NOT NULL DEFAULT '', ADD COLUMN acknowledger VARBINARY(255) NOT NULL DEFAULT '', ADD COLUMN repairs MEDIUMBLOB;

ALTER TABLE rmq_work ADD COLUMN decider VARBINARY(255) NOT NULL DEFAULT '', ADD COLUMN acknowledger VARBINARY(255) NOT NULL DEFAULT '', ADD COLUMN repairs MEDIUMBLOB;

ALTER TABLE rmq_finished ADD COLUMN decider VARBINARY(255) NOT NULL DEFAULT '', ADD COLUMN acknowledger VARBINARY(255) NOT NULL DEFAULT '', ADD COLUMN repairs MEDIUMBLOB;

CREATE TABLE IF NOT EXISTS rmq_job_messages (
  job_id VARBINARY(255) NOT NULL,
  message_created_at BIGINT NOT NULL,
  message_id VARBINARY(255) NOT NULL,
  job_changed_at BIGINT NOT NULL,
  PRIMARY KEY (job_id, message_created_at, message_id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_purged (
  destination VARBINARY(255) NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_accepted (
  destination VARBINARY(255) NOT NULL,
  minute BIGINT NOT NULL,
  messages BIGINT NOT NULL,
  PRIMARY KEY (destination, minute)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;
