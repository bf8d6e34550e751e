-- A replica of format 1 that still runs loses its tables, so it can neither write nor fail a job.
RENAME TABLE rmq_messages TO rmq_format1_messages, rmq_jobs TO rmq_bulk_jobs,
  rmq_lines TO rmq_key_chains, rmq_queue_marks TO rmq_watermarks;

-- Without these two rows, it also reports that it is not ready and sends its callers elsewhere.
UPDATE rmq_meta SET name = 'settings_revision' WHERE name = 'catalog_revision';

UPDATE rmq_meta SET name = 'accounts_version' WHERE name = 'directory_version';

INSERT INTO rmq_meta (name, value) VALUES ('discard_count', 0) ON DUPLICATE KEY UPDATE name = name;

CREATE TABLE IF NOT EXISTS rmq_records (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL DEFAULT 0,
  delay_ms BIGINT NOT NULL DEFAULT 0,
  deliver_at BIGINT NOT NULL DEFAULT 0,
  size INTEGER NOT NULL DEFAULT 0,
  topic VARBINARY(255) NOT NULL DEFAULT '',
  parent_id VARBINARY(255) NOT NULL DEFAULT '',
  routing_key VARBINARY(255) NOT NULL DEFAULT '',
  msg_key VARBINARY(255) NOT NULL DEFAULT '',
  producer VARBINARY(255) NOT NULL DEFAULT '',
  content_type VARBINARY(255) NOT NULL DEFAULT '',
  digest MEDIUMBLOB,
  headers MEDIUMBLOB,
  body MEDIUMBLOB,
  INDEX rmq_records_key (msg_key, created_at)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_new_work (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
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
  state VARBINARY(255) NOT NULL DEFAULT '',
  partition_name VARBINARY(255) NOT NULL DEFAULT '',
  queue VARBINARY(255) NOT NULL DEFAULT '',
  topic VARBINARY(255) NOT NULL DEFAULT '',
  previous_id VARBINARY(255) NOT NULL DEFAULT '',
  next_id VARBINARY(255) NOT NULL DEFAULT '',
  reason MEDIUMBLOB,
  routes MEDIUMBLOB,
  holder MEDIUMBLOB,
  INDEX rmq_new_work_age (created_at)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_work (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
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
  state VARBINARY(255) NOT NULL DEFAULT '',
  partition_name VARBINARY(255) NOT NULL DEFAULT '',
  queue VARBINARY(255) NOT NULL DEFAULT '',
  topic VARBINARY(255) NOT NULL DEFAULT '',
  previous_id VARBINARY(255) NOT NULL DEFAULT '',
  next_id VARBINARY(255) NOT NULL DEFAULT '',
  reason MEDIUMBLOB,
  routes MEDIUMBLOB,
  holder MEDIUMBLOB,
  INDEX rmq_work_due (step, partition_name, due_at),
  INDEX rmq_work_browse (queue, state, created_at, id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_finished (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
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
  state VARBINARY(255) NOT NULL DEFAULT '',
  partition_name VARBINARY(255) NOT NULL DEFAULT '',
  queue VARBINARY(255) NOT NULL DEFAULT '',
  topic VARBINARY(255) NOT NULL DEFAULT '',
  previous_id VARBINARY(255) NOT NULL DEFAULT '',
  next_id VARBINARY(255) NOT NULL DEFAULT '',
  reason MEDIUMBLOB,
  routes MEDIUMBLOB,
  holder MEDIUMBLOB,
  INDEX rmq_finished_due (step, queue, due_at),
  INDEX rmq_finished_browse (queue, state, created_at, id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

ALTER TABLE rmq_watermarks ADD COLUMN hold_reason VARBINARY(1024) NOT NULL DEFAULT '';

ALTER TABLE rmq_watermarks ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;

ALTER TABLE rmq_accounts ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;

CREATE TABLE IF NOT EXISTS rmq_retired_tokens (
  hash VARBINARY(255) NOT NULL PRIMARY KEY
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;
