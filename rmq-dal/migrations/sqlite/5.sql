CREATE TABLE IF NOT EXISTS rmq_reported_outboxes (
  id TEXT NOT NULL PRIMARY KEY,
  account TEXT NOT NULL,
  slot BIGINT NOT NULL,
  summary BLOB NOT NULL,
  CONSTRAINT rmq_reported_outboxes_slot UNIQUE (account, slot)
);

CREATE TABLE IF NOT EXISTS rmq_reported_relays (
  outbox_id TEXT NOT NULL,
  id TEXT NOT NULL,
  name TEXT NOT NULL,
  status TEXT NOT NULL,
  failure TEXT NOT NULL,
  heard_at BIGINT NOT NULL,
  PRIMARY KEY (outbox_id, id)
);

INSERT INTO rmq_meta (name, value) VALUES ('service_started', 0) ON CONFLICT DO NOTHING;
