CREATE TABLE IF NOT EXISTS rmq_reported_outboxes (
  id VARBINARY(255) NOT NULL PRIMARY KEY,
  account VARBINARY(255) NOT NULL,
  slot BIGINT NOT NULL,
  summary MEDIUMBLOB NOT NULL,
  CONSTRAINT rmq_reported_outboxes_slot UNIQUE (account, slot)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS rmq_reported_relays (
  outbox_id VARBINARY(255) NOT NULL,
  id VARBINARY(255) NOT NULL,
  name VARBINARY(255) NOT NULL,
  status VARBINARY(255) NOT NULL,
  failure MEDIUMBLOB NOT NULL,
  heard_at BIGINT NOT NULL,
  PRIMARY KEY (outbox_id, id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

INSERT INTO rmq_meta (name, value) VALUES ('service_started', 0) ON DUPLICATE KEY UPDATE name = name;
