CREATE TABLE payments (
  order_id TEXT PRIMARY KEY,
  cents BIGINT NOT NULL CHECK (cents > 0)
);

-- It has no unique key, so only the inbox keeps an order from being credited twice.
CREATE TABLE credits (
  order_id TEXT NOT NULL,
  cents BIGINT NOT NULL
);
