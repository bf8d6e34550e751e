ALTER TABLE rmq_messages ADD COLUMN IF NOT EXISTS holder BYTEA;

INSERT INTO rmq_meta (name, value) VALUES ('discard_count', 0) ON CONFLICT DO NOTHING;
