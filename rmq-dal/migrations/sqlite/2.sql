ALTER TABLE rmq_messages ADD COLUMN holder BLOB;

ALTER TABLE rmq_messages ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;

INSERT INTO rmq_meta (name, value) VALUES ('discard_count', 0) ON CONFLICT DO NOTHING;
