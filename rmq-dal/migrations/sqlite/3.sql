INSERT INTO rmq_records (id, created_at, delay_ms, deliver_at, size, topic, parent_id, routing_key, msg_key, producer, content_type, digest, headers, body)
SELECT id, created_at, delay_ms, deliver_at, size, topic, parent_id, routing_key, msg_key, producer, content_type, digest, headers, body
FROM rmq_format1_messages WHERE id > ?0 AND id <= ?1;

INSERT INTO rmq_work (id, created_at, version, confirmed_at, leased_at, changed_at, due_at, delivery, step, flags, attempts, checks, state, queue, reason, routes,
  partition_name, previous_id, next_id, topic)
SELECT id, created_at, version, confirmed_at, leased_at, changed_at, due_at, delivery, step, flags, attempts, checks, state, queue, reason, routes,
  lane, ahead_id, behind_id, CASE WHEN queue = '' THEN topic ELSE '' END
FROM rmq_format1_messages WHERE id > ?0 AND id <= ?1 AND state NOT IN ('done', 'cancelled', 'discarded', 'routed');

INSERT INTO rmq_finished (id, created_at, version, confirmed_at, leased_at, changed_at, due_at, delivery, step, flags, attempts, checks, state, queue, reason, routes,
  previous_id, next_id, topic)
SELECT id, created_at, version, confirmed_at, leased_at, changed_at, due_at, delivery, step, flags, attempts, checks, state, queue, reason, routes,
  ahead_id, behind_id, CASE WHEN queue = '' THEN topic ELSE '' END
FROM rmq_format1_messages WHERE id > ?0 AND id <= ?1 AND state IN ('done', 'cancelled', 'discarded', 'routed');
