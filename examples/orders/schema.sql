CREATE TABLE IF NOT EXISTS orders (
  id TEXT PRIMARY KEY,
  item TEXT NOT NULL,
  state TEXT NOT NULL DEFAULT 'unpaid',
  -- The id of the message that cancels the order if it stays unpaid.
  timer_id TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS sales (
  item TEXT PRIMARY KEY,
  sold BIGINT NOT NULL
);
