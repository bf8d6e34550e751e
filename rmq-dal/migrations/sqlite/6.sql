CREATE TABLE IF NOT EXISTS rmq_queue_faults (
  queue TEXT NOT NULL,
  kind TEXT NOT NULL,
  cause TEXT NOT NULL,
  since BIGINT NOT NULL,
  PRIMARY KEY (queue, kind)
);
