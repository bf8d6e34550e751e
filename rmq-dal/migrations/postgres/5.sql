CREATE TABLE IF NOT EXISTS rmq_reported_outboxes (
  id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
  account TEXT COLLATE "C" NOT NULL,
  slot BIGINT NOT NULL,
  summary BYTEA NOT NULL,
  CONSTRAINT rmq_reported_outboxes_slot UNIQUE (account, slot)
);

CREATE TABLE IF NOT EXISTS rmq_reported_relays (
  outbox_id TEXT COLLATE "C" NOT NULL,
  id TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  status TEXT COLLATE "C" NOT NULL,
  failure TEXT COLLATE "C" NOT NULL,
  heard_at BIGINT NOT NULL,
  PRIMARY KEY (outbox_id, id)
);

INSERT INTO rmq_meta (name, value) VALUES ('service_started', 0) ON CONFLICT DO NOTHING;
