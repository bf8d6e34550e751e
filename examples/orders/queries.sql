-- name: CreateOrder :one
INSERT INTO orders (id, item, timer_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING *;

-- name: GetOrder :one
SELECT * FROM orders WHERE id = $1;

-- name: PayOrder :one
UPDATE orders SET state = 'paid' WHERE id = $1 AND state = 'unpaid' RETURNING *;

-- name: CancelOrder :exec
UPDATE orders SET state = 'cancelled' WHERE id = $1 AND state = 'unpaid';

-- name: CountSales :exec
INSERT INTO sales (item, sold)
SELECT item, COUNT(*) FROM unnest(@items::text[]) AS item GROUP BY item ORDER BY item
ON CONFLICT (item) DO UPDATE SET sold = sales.sold + excluded.sold;

-- name: GetSales :one
SELECT COALESCE(SUM(sold), 0)::bigint FROM sales WHERE item = $1;
