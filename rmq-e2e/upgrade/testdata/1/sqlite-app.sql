PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE rmq_barrier (
  owner TEXT NOT NULL,
  id TEXT NOT NULL,
  committed SMALLINT NOT NULL,
  written_at BIGINT NOT NULL,
  PRIMARY KEY (owner, id)
) WITHOUT ROWID;
INSERT INTO rmq_barrier VALUES('payments','01a2d65b603474c48ad08ade9ab76f11-82e7f25bfc00e019',1,1798892642356);
CREATE TABLE rmq_barrier_tag (
  id SMALLINT PRIMARY KEY,
  tag TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO rmq_barrier_tag VALUES(1,'82e7f25bfc00e019');
CREATE TABLE rmq_outbox (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
  queue TEXT NOT NULL DEFAULT '',
  topic TEXT NOT NULL DEFAULT '',
  msg_key TEXT NOT NULL DEFAULT '',
  body BLOB NOT NULL,
  routing_key TEXT,
  content_type TEXT,
  headers TEXT,
  delay_ms BIGINT,
  deliver_at BIGINT,
  parked_at BIGINT,
  reason TEXT
);
INSERT INTO rmq_outbox VALUES(1,'row-parked','undeclared','','Köln',X'726f772d7061726b6564',NULL,NULL,'{"city":"Köln"}',NULL,NULL,1798892642364,'NOT_FOUND: queue "undeclared" is not declared; declare it with declareQueue, PUT /api/v1/queues/undeclared or rmq apply');
INSERT INTO rmq_outbox VALUES(2,'row-behind','undeclared','','Köln',X'726f772d626568696e64',NULL,NULL,'{"city":"Köln"}',NULL,NULL,NULL,NULL);
INSERT INTO rmq_outbox VALUES(3,'row-waiting','payments','','Köln',X'726f772d77616974696e67',NULL,NULL,'{"city":"Köln"}',NULL,NULL,NULL,NULL);
CREATE TABLE rmq_outbox_lease (
  id SMALLINT PRIMARY KEY,
  holder TEXT NOT NULL,
  beat BIGINT NOT NULL
) WITHOUT ROWID;
INSERT INTO rmq_outbox_lease VALUES(1,'',1);
CREATE TABLE rmq_inbox (
  owner TEXT NOT NULL,
  id TEXT NOT NULL,
  written_at BIGINT NOT NULL,
  PRIMARY KEY (owner, id)
) WITHOUT ROWID;
INSERT INTO rmq_inbox VALUES('accounts','handled',1798892642395);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('rmq_outbox',3);
CREATE INDEX rmq_barrier_age ON rmq_barrier (owner, written_at, id);
CREATE INDEX rmq_outbox_parked ON rmq_outbox (msg_key) WHERE parked_at IS NOT NULL;
CREATE INDEX rmq_inbox_age ON rmq_inbox (owner, written_at, id);
COMMIT;
