-- Text is stored as bytes, because every collation equates some distinct strings.
CREATE TABLE IF NOT EXISTS rmq_messages (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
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
  state VARBINARY(255) NOT NULL,
  lane VARBINARY(255) NOT NULL,
  queue VARBINARY(255) NOT NULL,
  topic VARBINARY(255) NOT NULL,
  routing_key VARBINARY(255) NOT NULL,
  msg_key VARBINARY(255) NOT NULL,
  producer VARBINARY(255) NOT NULL,
  content_type VARBINARY(255) NOT NULL,
  parent_id VARBINARY(255) NOT NULL,
  ahead_id VARBINARY(255) NOT NULL,
  behind_id VARBINARY(255) NOT NULL,
  reason MEDIUMBLOB NOT NULL,
  routes MEDIUMBLOB NOT NULL,
  digest MEDIUMBLOB,
  headers MEDIUMBLOB,
  body MEDIUMBLOB,
  INDEX rmq_messages_agenda (step, lane, due_at),
  INDEX rmq_messages_browse (queue, state, created_at, id),
  INDEX rmq_messages_key (msg_key, created_at)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_events (
  message_id VARBINARY(255) NOT NULL,
  version BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  kind VARBINARY(255) NOT NULL,
  actor VARBINARY(255) NOT NULL,
  detail MEDIUMBLOB NOT NULL,
  PRIMARY KEY (message_id, version)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_lines (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  last_id VARBINARY(255) NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_catalog (
  kind VARBINARY(255) NOT NULL,
  name VARBINARY(255) NOT NULL,
  revision BIGINT NOT NULL,
  settings MEDIUMBLOB,
  PRIMARY KEY (kind, name),
  INDEX rmq_catalog_revision (revision)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_queue_marks (
  queue VARBINARY(255) NOT NULL PRIMARY KEY,
  answered_lease BIGINT NOT NULL,
  rate_used_until BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_activity (
  minute BIGINT NOT NULL,
  queue VARBINARY(255) NOT NULL,
  confirmed BIGINT NOT NULL,
  delivered BIGINT NOT NULL,
  done BIGINT NOT NULL,
  failed BIGINT NOT NULL,
  dead BIGINT NOT NULL,
  PRIMARY KEY (minute, queue)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_imports (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  state VARBINARY(255) NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_meta (
  name VARBINARY(255) NOT NULL PRIMARY KEY,
  value BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_accounts (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  roles MEDIUMBLOB NOT NULL,
  secret_hash VARBINARY(255) NOT NULL,
  disabled BOOLEAN NOT NULL,
  created_by VARBINARY(255) NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  last_used_at BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_roles (
  name VARBINARY(255) NOT NULL PRIMARY KEY,
  description MEDIUMBLOB NOT NULL,
  permissions VARBINARY(255) NOT NULL,
  patterns MEDIUMBLOB NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_sessions (
  hash VARBINARY(255) NOT NULL PRIMARY KEY,
  account_id VARBINARY(255) NOT NULL,
  expires_at BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_login_tries (
  subject VARBINARY(255) NOT NULL PRIMARY KEY,
  tries INTEGER NOT NULL,
  expires_at BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_audit (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  created_at BIGINT NOT NULL,
  actor VARBINARY(255) NOT NULL,
  action VARBINARY(255) NOT NULL,
  target VARBINARY(255) NOT NULL,
  detail MEDIUMBLOB NOT NULL,
  INDEX rmq_audit_actor (actor, id),
  INDEX rmq_audit_action (action, id),
  INDEX rmq_audit_target (target, id),
  INDEX rmq_audit_age (created_at)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_jobs (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  state VARBINARY(255) NOT NULL,
  due_at BIGINT NOT NULL,
  created_by VARBINARY(255) NOT NULL,
  created_at BIGINT NOT NULL,
  finished_at BIGINT NOT NULL,
  changed BIGINT NOT NULL,
  skipped BIGINT NOT NULL,
  remark MEDIUMBLOB NOT NULL,
  request MEDIUMBLOB,
  progress MEDIUMBLOB,
  INDEX rmq_jobs_due (state, due_at)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

INSERT INTO rmq_meta (name, value) VALUES ('catalog_revision', 0) ON DUPLICATE KEY UPDATE name = name;

INSERT INTO rmq_meta (name, value) VALUES ('scheduler_seen', 0) ON DUPLICATE KEY UPDATE name = name;

INSERT INTO rmq_meta (name, value) VALUES ('directory_version', 0) ON DUPLICATE KEY UPDATE name = name;
