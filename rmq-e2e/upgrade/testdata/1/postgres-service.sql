SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.rmq_guard(revision bigint, rows_match boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
	PERFORM pg_advisory_xact_lock_shared('rmq_catalog'::regclass::oid::bigint);
	IF NOT rows_match OR revision <> (SELECT value FROM rmq_meta WHERE name = 'catalog_revision') THEN
		RAISE serialization_failure USING MESSAGE = 'rmq: a row or a setting changed meanwhile; the service retries';
	END IF;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.rmq_accounts (
    id text NOT NULL COLLATE pg_catalog."C",
    roles text NOT NULL COLLATE pg_catalog."C",
    secret_hash text NOT NULL COLLATE pg_catalog."C",
    disabled boolean NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    last_used_at bigint NOT NULL
);
CREATE TABLE public.rmq_activity (
    minute bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    confirmed bigint NOT NULL,
    delivered bigint NOT NULL,
    done bigint NOT NULL,
    failed bigint NOT NULL,
    dead bigint NOT NULL
);
CREATE TABLE public.rmq_audit (
    id text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    actor text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.rmq_catalog (
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    settings bytea
);
CREATE TABLE public.rmq_events (
    message_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='1', autovacuum_vacuum_cost_limit='2000');
CREATE TABLE public.rmq_imports (
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.rmq_jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    created_by text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    changed bigint NOT NULL,
    skipped bigint NOT NULL,
    remark text NOT NULL COLLATE pg_catalog."C",
    request bytea,
    progress bytea
);
CREATE TABLE public.rmq_lines (
    id text NOT NULL COLLATE pg_catalog."C",
    last_id text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='1', autovacuum_vacuum_cost_limit='2000');
CREATE TABLE public.rmq_login_tries (
    subject text NOT NULL COLLATE pg_catalog."C",
    tries integer NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.rmq_messages (
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    confirmed_at bigint NOT NULL,
    leased_at bigint NOT NULL,
    changed_at bigint NOT NULL,
    due_at bigint NOT NULL,
    delay_ms bigint NOT NULL,
    deliver_at bigint NOT NULL,
    delivery bigint NOT NULL,
    step integer NOT NULL,
    flags integer NOT NULL,
    attempts integer NOT NULL,
    checks integer NOT NULL,
    size integer NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    routing_key text NOT NULL COLLATE pg_catalog."C",
    msg_key text NOT NULL COLLATE pg_catalog."C",
    producer text NOT NULL COLLATE pg_catalog."C",
    content_type text NOT NULL COLLATE pg_catalog."C",
    parent_id text NOT NULL COLLATE pg_catalog."C",
    ahead_id text NOT NULL COLLATE pg_catalog."C",
    behind_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    routes text NOT NULL COLLATE pg_catalog."C",
    digest bytea,
    headers bytea,
    body bytea
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='1', autovacuum_vacuum_cost_limit='2000');
CREATE TABLE public.rmq_meta (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
);
CREATE TABLE public.rmq_migrations (
    version integer NOT NULL,
    breaking boolean NOT NULL,
    applied_at bigint NOT NULL
);
CREATE TABLE public.rmq_queue_marks (
    queue text NOT NULL COLLATE pg_catalog."C",
    answered_lease bigint NOT NULL,
    rate_used_until bigint NOT NULL
);
CREATE TABLE public.rmq_roles (
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL COLLATE pg_catalog."C",
    permissions text NOT NULL COLLATE pg_catalog."C",
    patterns text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.rmq_sessions (
    hash text NOT NULL COLLATE pg_catalog."C",
    account_id text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
INSERT INTO public.rmq_accounts VALUES ('token:bootstrap', 'admin', 'd223a52f23b7b83af534527f0a56ebb0cf0b4897aaa17414800ff0d7a79c7de4', false, 'system', 1798892643710, 0, 0);
INSERT INTO public.rmq_accounts VALUES ('user:admin', 'admin', '$argon2id$v=19$m=19456,t=2,p=1$vi4Nh9jyNqY9wGSXtgpIvw$6eGiX72gidJA9pzHFkk9VNfZ2cdxEuK2Jcr8I2S+0uU', false, 'system', 1798892643742, 0, 0);
INSERT INTO public.rmq_accounts VALUES ('user:left', 'shop', '$argon2id$v=19$m=19456,t=2,p=1$wYYFRLPJJ7ZEBThcYF9euA$XSRoPDS6Hy822nSL5aMwk/cQ5eOw23BmkOdx9hml5bY', true, 'token:bootstrap', 1798892643881, 0, 0);
INSERT INTO public.rmq_accounts VALUES ('token:shop', 'shop', '2b51248f4ac0d25ba3acb0a8e6bba8402731e2389c17a3df9f8620b7a179e31a', false, 'token:bootstrap', 1798892643883, 1806668643000, 0);
INSERT INTO public.rmq_accounts VALUES ('user:mei', 'shop', '$argon2id$v=19$m=19456,t=2,p=1$4ARxx2bC/tQtG95KHYGu0w$akzUty4vP8OTmMqcisGvFQSf9Z8qxcFEjUYlcZdFq10', false, 'token:bootstrap', 1798892643843, 0, 1798892643967);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'orders', 8, 4, 1, 2, 1);
INSERT INTO public.rmq_activity VALUES (1798892640000, '', 1, 0, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'archive', 1, 0, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'credits', 1, 1, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'java', 0, 0, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'ledger', 5, 2, 0, 1, 1);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'mail', 1, 0, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'payments', 0, 0, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'test-01a2d65b6a2278648d99f5dea6f348a8', 1, 1, 0, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'test-01a2d65b6a227886ac2886a6a6bc5a3d', 1, 1, 1, 0, 0);
INSERT INTO public.rmq_activity VALUES (1798892640000, 'unchecked', 1, 1, 1, 0, 0);
INSERT INTO public.rmq_audit VALUES ('01a2d65b657e72db91f90f0f3711bdef', 1798892643710, 'system', 'token.create', 'bootstrap', 'roles: admin');
INSERT INTO public.rmq_audit VALUES ('01a2d65b659e7f1fb4b0cba53eb41cd6', 1798892643742, 'system', 'user.create', 'admin', 'roles: admin');
INSERT INTO public.rmq_audit VALUES ('01a2d65b65e171f5841a6984551610b5', 1798892643809, 'token:bootstrap', 'role.declare', 'shop', 'produce,read for orders*');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6603791b9b2883bb045021f0', 1798892643843, 'token:bootstrap', 'user.create', 'mei', 'roles: shop');
INSERT INTO public.rmq_audit VALUES ('01a2d65b662972a685b75160b9fa2770', 1798892643881, 'token:bootstrap', 'user.create', 'left', 'roles: shop; disabled');
INSERT INTO public.rmq_audit VALUES ('01a2d65b662b7c7cbdfd6bcc108f8f57', 1798892643883, 'token:bootstrap', 'token.create', 'shop', 'roles: shop; expires 2027-04-02T12:24:03Z');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6641702eb6a98c4cd5c8c428', 1798892643905, 'token:bootstrap', 'token.create', 'revoked', 'roles: shop');
INSERT INTO public.rmq_audit VALUES ('01a2d65b66557ba1b1213f117ff24665', 1798892643925, 'token:bootstrap', 'token.delete', 'revoked', '');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6680738884659ffffd40e53f', 1798892643968, 'user:mei', 'user.login', 'mei', 'from 127.0.0.1');
INSERT INTO public.rmq_audit VALUES ('01a2d65b66847b5389d2fdca1dbcdb66', 1798892643972, 'token:bootstrap', 'queue.declare', 'orders', '{"name":"orders","description":"订单","check":{"url":"http://producer.invalid/check","has_secret":true,"after":"10m","timeout":"5s","max_attempts":15},"resend":["5m","7m"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"720h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b66867a2488a9ac8b885c169e', 1798892643974, 'token:bootstrap', 'queue.declare', 'unchecked', '{"name":"unchecked","check":{"after":"1ms","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"10m"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b669679c18da2e5e6d06fe1c8', 1798892643990, 'token:bootstrap', 'message.discard', 'discarded', 'a duplicate');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69ad7bb88b9229e58914855c', 1798892644781, 'token:bootstrap', 'queue.declare', 'ledger', '{"name":"ledger","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","ordered":true,"paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69b971bbabfbd4786ea33479', 1798892644793, 'token:bootstrap', 'queue.declare', 'mail', '{"name":"mail","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69ba7ab8a473cb3a426c44c5', 1798892644794, 'token:bootstrap', 'queue.declare', 'archive', '{"name":"archive","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":true,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69bc741e8830628656096cb5', 1798892644796, 'token:bootstrap', 'topic.declare', 'events', '{"name":"events","type":"topic","bindings":[{"queue":"mail","key":"order.*"},{"queue":"archive","key":"#"}],"check":{"after":"10s","timeout":"5s","max_attempts":15}}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69c37eb0ac75c56e4e7dc734', 1798892644803, 'token:bootstrap', 'queue.declare', 'java', '{"name":"java","check":{"url":"http://producer.invalid/check","after":"10m","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69e17d128978baf7a93d48d7', 1798892644833, 'token:bootstrap', 'message.import', '', '1 messages, with ids from "imported" to "imported"');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69e6719cab1143e0bfcb10df', 1798892644838, 'token:bootstrap', 'queue.declare', 'payments', '{"name":"payments","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b69f37062a330acf3b913af02', 1798892644851, 'token:bootstrap', 'producer.declare', 'payments', '{"name":"payments","check":{"url":"http://producer.invalid/check","has_secret":true,"after":"10m","timeout":"5s","max_attempts":15}}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6a1b788bb16e611d058b5346', 1798892644891, 'token:bootstrap', 'queue.declare', 'credits', '{"name":"credits","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6a24749baa3aae63a2a2b29b', 1798892644900, 'token:bootstrap', 'queue.declare', 'test-01a2d65b6a2278648d99f5dea6f348a8', '{"name":"test-01a2d65b6a2278648d99f5dea6f348a8","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"rabbitmq"},"done_on":"consumer","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6a2f7c358bcefbd9c384e1ad', 1798892644911, 'token:bootstrap', 'queue.declare', 'test-01a2d65b6a227886ac2886a6a6bc5a3d', '{"name":"test-01a2d65b6a227886ac2886a6a6bc5a3d","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"rabbitmq"},"done_on":"broker","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6e2e7a10914884fce2f8d26a', 1798892645934, 'token:bootstrap', 'queue.declare', 'replayed', '{"name":"replayed","check":{"after":"10s","timeout":"5s","max_attempts":15},"resend":["10s","1m","4m","10m","30m","1h","2h","6h","15h"],"ack_timeout":"4m","target":{"kind":"pull"},"done_on":"consumer","paused":false,"retention":"24h"}');
INSERT INTO public.rmq_audit VALUES ('01a2d65b6e5a722690af294fd5239988', 1798892645978, 'token:bootstrap', 'job.start', '01a2d65b6e597f33855f0319c8a8bc3b', 'replay of 2 messages matching {"queue":"replayed"}');
INSERT INTO public.rmq_catalog VALUES ('queue', 'orders', 1, '\x7b226e616d65223a226f7264657273222c226465736372697074696f6e223a22e8aea2e58d95222c22636865636b223a7b2275726c223a22687474703a2f2f70726f64756365722e696e76616c69642f636865636b222c22736563726574223a2274686520736563726574206f662074686520636865636b73222c226861735f736563726574223a747275652c226166746572223a2231306d222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22356d222c22376d225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a2237323068227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'unchecked', 2, '\x7b226e616d65223a22756e636865636b6564222c22636865636b223a7b226166746572223a22316d73222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a2231306d227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'ledger', 3, '\x7b226e616d65223a226c6564676572222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c226f726465726564223a747275652c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'mail', 4, '\x7b226e616d65223a226d61696c222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'archive', 5, '\x7b226e616d65223a2261726368697665222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a747275652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('topic', 'events', 6, '\x7b226e616d65223a226576656e7473222c2274797065223a22746f706963222c2262696e64696e6773223a5b7b227175657565223a226d61696c222c226b6579223a226f726465722e2a227d2c7b227175657565223a2261726368697665222c226b6579223a2223227d5d2c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d7d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'java', 7, '\x7b226e616d65223a226a617661222c22636865636b223a7b2275726c223a22687474703a2f2f70726f64756365722e696e76616c69642f636865636b222c226166746572223a2231306d222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'payments', 8, '\x7b226e616d65223a227061796d656e7473222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('producer', 'payments', 9, '\x7b226e616d65223a227061796d656e7473222c22636865636b223a7b2275726c223a22687474703a2f2f70726f64756365722e696e76616c69642f636865636b222c22736563726574223a2274686520736563726574206f662074686520636865636b73222c226861735f736563726574223a747275652c226166746572223a2231306d222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d7d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'credits', 10, '\x7b226e616d65223a2263726564697473222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'test-01a2d65b6a2278648d99f5dea6f348a8', 11, '\x7b226e616d65223a22746573742d3031613264363562366132323738363438643939663564656136663334386138222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a227261626269746d71227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'test-01a2d65b6a227886ac2886a6a6bc5a3d', 12, '\x7b226e616d65223a22746573742d3031613264363562366132323738383661633238383661366136626335613364222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a227261626269746d71227d2c22646f6e655f6f6e223a2262726f6b6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_catalog VALUES ('queue', 'replayed', 13, '\x7b226e616d65223a227265706c61796564222c22636865636b223a7b226166746572223a22313073222c2274696d656f7574223a223573222c226d61785f617474656d707473223a31357d2c22726573656e64223a5b22313073222c22316d222c22346d222c2231306d222c2233306d222c223168222c223268222c223668222c22313568225d2c2261636b5f74696d656f7574223a22346d222c22746172676574223a7b226b696e64223a2270756c6c227d2c22646f6e655f6f6e223a22636f6e73756d6572222c22706175736564223a66616c73652c22726574656e74696f6e223a22323468227d');
INSERT INTO public.rmq_events VALUES ('dead', 1798892643988, 1798892643984, 'failed', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('dead', 1798892643990, 1798892643984, 'dead', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('failed', 1798892643990, 1798892643986, 'failed', '', 'try later');
INSERT INTO public.rmq_events VALUES ('discarded', 1798892643991, 1798892643990, 'discarded', 'token:bootstrap', 'a duplicate');
INSERT INTO public.rmq_events VALUES ('in-doubt', 1798892643996, 1798892644762, 'in_doubt', '', 'not confirmed, and queue "unchecked" has no check.url to ask');
INSERT INTO public.rmq_events VALUES ('b-9', 1798892644793, 1798892644790, 'failed', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('b-9', 1798892644795, 1798892644790, 'dead', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('job-1', 1798892645970, 1798892645973, 'failed', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('job-1', 1798892645972, 1798892645973, 'dead', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('job-2', 1798892645979, 1798892645976, 'failed', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('job-2', 1798892645981, 1798892645976, 'dead', '', 'no such account: 张三');
INSERT INTO public.rmq_events VALUES ('job-1', 1798892645973, 1798892645980, 'replayed', 'token:bootstrap', '(job 01a2d65b6e597f33855f0319c8a8bc3b)');
INSERT INTO public.rmq_imports VALUES ('imported', 'prepared');
INSERT INTO public.rmq_jobs VALUES ('01a2d65b6e597f33855f0319c8a8bc3b', 2, 'running', 1798893645979, 'token:bootstrap', 1798892645977, 0, 1, 0, '', '\x7b22616374696f6e223a227265706c6179222c226c696d6974223a322c2272617465223a302e3030312c227175657279223a7b2266696c746572223a7b227175657565223a227265706c61796564227d2c2273636f7065223a7b227065726d697373696f6e223a226f706572617465222c227061747465726e73223a6e756c6c7d2c22737461746573223a5b2264656164225d2c2261735f6f66223a313739383839323634353937377d2c22746f74616c223a7b2276616c7565223a327d7d', '\x7b226166746572223a7b22437265617465644174223a313739383839323634353936352c224944223a226a6f622d31227d7d');
INSERT INTO public.rmq_lines VALUES ('9f1baff3f5c278e4bbb5897955542c84', 'a-5');
INSERT INTO public.rmq_lines VALUES ('6a5f0a66519f1821fc287325c64dbebb', 'b-3');
INSERT INTO public.rmq_login_tries VALUES ('a15c9f518da60f6e69e3d5c2f986dc42fec4073cccab1817934a5ca28f03753d', 1, 1798892703945);
INSERT INTO public.rmq_login_tries VALUES ('14ba6b4ebca2458efc56cbf3514cff667d0df7a977bbed65bf815ceca9892559', 1, 1798892703945);
INSERT INTO public.rmq_login_tries VALUES ('cf5751ebbf85f4d57e9314ec9aada0d4d3a5597028d4b64d168256a33f8d3b97', 0, 1798892703945);
INSERT INTO public.rmq_login_tries VALUES ('fd6dcd308556333bd37a5b81950c9839be4a1c9951d3e6c67e9a6fa9f7e97616', 0, 1801484643966);
INSERT INTO public.rmq_messages VALUES ('done', 1798892643980, 1798892643975, 1798892643975, 1798892643978, 1798892643980, 1798892643980, 0, 0, 1, 5, 0, 1, 0, 4, 'done', 'orders', 'orders', '', '', '', '', '', '', '', '', '', '', '\x76e64d6382469dd2a36fe4103404de92', NULL, '\x646f6e65');
INSERT INTO public.rmq_messages VALUES ('expiring', 1798892643986, 1798892643981, 1798892643981, 1798892643981, 1798892643982, 1798892643982, 0, 0, 1, 5, 0, 1, 0, 8, 'done', 'unchecked', 'unchecked', '', '', '', '', '', '', '', '', '', '', '\x554a9897600c59e34df10e11276850ae', NULL, '\x6578706972696e67');
INSERT INTO public.rmq_messages VALUES ('dead', 1798892643990, 1798892643983, 1798892643983, 1798892643983, 1798892643984, 0, 0, 0, 1, 0, 64, 1, 0, 4, 'dead', 'orders', 'orders', '', '', '', '', '', '', '', '', 'no such account: 张三', '', '\x3b632798aff26c40195bbb9bc4c7915e', NULL, '\x64656164');
INSERT INTO public.rmq_messages VALUES ('failed', 1798892643991, 1798892643985, 1798892643985, 1798892643985, 1798892643986, 1798892943986, 0, 0, 1, 2, 64, 1, 0, 6, 'ready', 'orders', 'orders', '', '', '', '', '', '', '', '', 'try later', '', '\xa3b4e29d88d2ab1621d0a24b0eb86928', NULL, '\x6661696c6564');
INSERT INTO public.rmq_messages VALUES ('sent', 1798892643991, 1798892643987, 1798892643987, 1798892643987, 1798892643987, 1798892943987, 0, 0, 1, 3, 0, 1, 0, 4, 'sent', 'orders', 'orders', '', '', '', '', '', '', '', '', '', '', '\x0380ccf774d9e8372ff11140ff425203', NULL, '\x73656e74');
INSERT INTO public.rmq_messages VALUES ('discarded', 1798892643992, 1798892643988, 1798892643988, 0, 1798892643990, 1799497443990, 0, 0, 0, 6, 64, 0, 0, 9, 'discarded', '', 'orders', '', '', '', '', '', '', '', '', 'discarded by token:bootstrap: a duplicate', '', '\x81963ec933b0817bea7a58c064d3b881', NULL, '\x646973636172646564');
INSERT INTO public.rmq_messages VALUES ('ready', 1798892643993, 1798892643991, 1798892643991, 0, 1798892643991, 1798892643991, 0, 0, 0, 2, 0, 0, 0, 12, 'ready', 'orders', 'orders', '', '', '订单-7', '', 'application/x-order', '', '', '', '', '', '\x6286ed14d0133fcbe2aebd2f9a920b91', '\x7b2263697479223a224bc3b66c6e222c226e6f7465223a2269742773205c22f09f98805c22205c5c227d', '\x00ff275c0d0ae8aea2e58d95');
INSERT INTO public.rmq_messages VALUES ('delayed', 1798892643993, 1798892643991, 1798892643991, 0, 1798892643991, 1798894443992, 1800000, 0, 0, 2, 0, 0, 0, 7, 'ready', 'orders', 'orders', '', '', '', '', '', '', '', '', '', '', '\x0da70ccefe14a650060e97c2393ff399', NULL, '\x64656c61796564');
INSERT INTO public.rmq_messages VALUES ('delayed-long', 1798892643994, 1798892643992, 1798892643992, 0, 1798892643992, 1824812643993, 25920000000, 0, 0, 2, 0, 0, 0, 12, 'ready', 'orders', 'orders', '', '', '', '', '', '', '', '', '', '', '\x3f9362480140e98bc541a98514150ad5', NULL, '\x64656c617965642d6c6f6e67');
INSERT INTO public.rmq_messages VALUES ('prepared', 1798892643993, 1798892643992, 0, 0, 1798892643992, 1798893243992, 0, 0, 0, 1, 0, 0, 0, 9, 'prepared', 'queue/orders', 'orders', '', '', '', '', '', '', '', '', '', '', '\x6a7bac7b90aa26cb7d5b11efad29d201', NULL, '\x6f7264657249643d37');
INSERT INTO public.rmq_messages VALUES ('cancelled', 1798892643995, 1798892643993, 0, 0, 1798892643994, 1799497443994, 0, 0, 0, 6, 4, 0, 0, 9, 'cancelled', '', 'orders', '', '', '', '', '', '', '', '', 'cancelled by its producer', '', '\x6a7bac7b90aa26cb7d5b11efad29d201', NULL, '\x6f7264657249643d37');
INSERT INTO public.rmq_messages VALUES ('in-doubt', 1798892643996, 1798892643993, 0, 0, 1798892644762, 0, 0, 0, 0, 0, 64, 0, 0, 9, 'in_doubt', 'queue/unchecked', 'unchecked', '', '', '', '', '', '', '', '', 'not confirmed, and queue "unchecked" has no check.url to ask', '', '\x807b617bcab81348c68358d71f443c12', NULL, '\x6f7264657249643d37');
INSERT INTO public.rmq_messages VALUES ('a-9', 1798892644788, 1798892644783, 1798892644783, 1798892644784, 1798892644784, 1798892884784, 0, 0, 1, 3, 32, 1, 0, 3, 'sent', 'ledger', 'ledger', '', '', 'a', '', '', '', '', 'a-3', '', '', '\x141cd37435af4036c19091f168011651', NULL, '\x612d39');
INSERT INTO public.rmq_messages VALUES ('a-5', 1798892644788, 1798892644787, 1798892644787, 0, 1798892644787, 0, 0, 0, 0, 0, 32, 0, 0, 3, 'ready', 'ledger', 'ledger', '', '', 'a', '', '', '', 'a-3', '', 'waiting for an earlier message with the same key', '', '\xbd1489dbe4657911f45ffa0b2658e7b1', NULL, '\x612d35');
INSERT INTO public.rmq_messages VALUES ('a-3', 1798892644787, 1798892644785, 1798892644785, 0, 1798892644785, 0, 0, 0, 0, 0, 32, 0, 0, 3, 'ready', 'ledger', 'ledger', '', '', 'a', '', '', '', 'a-9', 'a-5', 'waiting for an earlier message with the same key', '', '\x5a7401b653237f3f6101a1227572723e', NULL, '\x612d33');
INSERT INTO public.rmq_messages VALUES ('b-3', 1798892644792, 1798892644791, 1798892644791, 0, 1798892644791, 0, 0, 0, 0, 0, 32, 0, 0, 3, 'ready', 'ledger', 'ledger', '', '', 'b', '', '', '', 'b-9', '', 'waiting for an earlier message with the same key', '', '\x302480c3f26ba5cd8ec93368cff0ae5f', NULL, '\x622d33');
INSERT INTO public.rmq_messages VALUES ('b-9', 1798892644796, 1798892644788, 1798892644788, 1798892644788, 1798892644790, 0, 0, 0, 1, 0, 96, 1, 0, 3, 'dead', 'ledger', 'ledger', '', '', 'b', '', '', '', '', 'b-3', 'no such account: 张三', '', '\xf8618f207bc2620f835c267ba19511c0', NULL, '\x622d39');
INSERT INTO public.rmq_messages VALUES ('87390a4647c9daa5612f4d0d9dfc313b', 1798892644798, 1798892644796, 1798892644796, 0, 1798892644796, 1798892644796, 0, 0, 0, 2, 0, 0, 0, 6, 'ready', 'mail', 'mail', 'events', 'order.paid', '', '', '', 'routed', '', '', '', '', NULL, NULL, NULL);
INSERT INTO public.rmq_messages VALUES ('b5806ce8355a4e3ba8dc522a64871c24', 1798892644798, 1798892644796, 1798892644796, 0, 1798892644796, 1798892644796, 0, 0, 0, 2, 0, 0, 0, 6, 'ready', 'archive', 'archive', 'events', 'order.paid', '', '', '', 'routed', '', '', '', '', NULL, NULL, NULL);
INSERT INTO public.rmq_messages VALUES ('routed', 1798892644797, 1798892644796, 1798892644796, 0, 1798892644796, 1798979044796, 0, 0, 0, 6, 0, 0, 0, 6, 'routed', '', '', 'events', 'order.paid', '', '', '', '', '', '', '', 'mail
archive', '\x90a2bb0a827ca5f32347eab45377f3d3', NULL, '\x726f75746564');
INSERT INTO public.rmq_messages VALUES ('imported', 1798892644834, 1798892644833, 0, 0, 1798892644833, 1798893244833, 0, 0, 0, 1, 0, 0, 0, 9, 'prepared', 'queue/java', 'java', '', '', '', '', '', '', '', '', '', '', '\x9ad80ced65a2bea8df8df74ff0c8b672', NULL, '\x6f7264657249643d37');
INSERT INTO public.rmq_messages VALUES ('01a2d65b69f37640bac526371bba91eb-f3d2bd3ed0c311c3', 1798892644852, 1798892644851, 0, 0, 1798892644851, 1798893244851, 0, 0, 0, 1, 0, 0, 0, 9, 'prepared', 'producer/payments', 'payments', '', '', '', 'payments', '', '', '', '', '', '', '\x3c79d99107a08f9c8a1ecf4f90d53b7c', NULL, '\x636f6d6d6974746564');
INSERT INTO public.rmq_messages VALUES ('01a2d65b69f6701ca9edc64e903afb6b-f3d2bd3ed0c311c3', 1798892644855, 1798892644854, 0, 0, 1798892644854, 1798893244854, 0, 0, 0, 1, 0, 0, 0, 11, 'prepared', 'producer/payments', 'payments', '', '', '', 'payments', '', '', '', '', '', '', '\xf8737d46a709cc168fa6e21affa6c986', NULL, '\x726f6c6c65642d6261636b');
INSERT INTO public.rmq_messages VALUES ('handled', 1798892644900, 1798892644896, 1798892644896, 1798892644896, 1798892644896, 1798892884896, 0, 0, 1, 3, 0, 1, 0, 7, 'sent', 'credits', 'credits', '', '', '', '', '', '', '', '', '', '', '\xfdb75a82656fd896027a2a91c48b7c27', NULL, '\x68616e646c6564');
INSERT INTO public.rmq_messages VALUES ('copy-untracked', 1798892644924, 1798892644920, 1798892644920, 1798892644920, 1798892644923, 1798892644923, 0, 0, 1, 5, 0, 1, 0, 14, 'done', 'test-01a2d65b6a227886ac2886a6a6bc5a3d', 'test-01a2d65b6a227886ac2886a6a6bc5a3d', '', '', 'Köln', '', '', '', '', '', '', '', '\xd47de5179387ffe0774334b8ecfd91d7', NULL, '\x636f70792d756e747261636b6564');
INSERT INTO public.rmq_messages VALUES ('copy-tracked', 1798892644922, 1798892644918, 1798892644918, 1798892644918, 1798892645929, 1798892885929, 0, 0, 1, 3, 0, 1, 0, 12, 'sent', 'test-01a2d65b6a2278648d99f5dea6f348a8', 'test-01a2d65b6a2278648d99f5dea6f348a8', '', '', 'Köln', '', '', '', '', '', '', '', '\x467b4da858eb77ae76b32a8ec9dc4351', NULL, '\x636f70792d747261636b6564');
INSERT INTO public.rmq_messages VALUES ('job-2', 1798892645981, 1798892645974, 1798892645974, 1798892645975, 1798892645976, 0, 0, 0, 1, 0, 64, 1, 0, 5, 'dead', 'replayed', 'replayed', '', '', '', '', '', '', '', '', 'no such account: 张三', '', '\xa263c07addb763b2a1b9028236a9561c', NULL, '\x6a6f622d32');
INSERT INTO public.rmq_messages VALUES ('job-1', 1798892645975, 1798892645965, 1798892645965, 1798892645969, 1798892645980, 1798892645980, 0, 0, 1, 2, 64, 0, 0, 5, 'ready', 'replayed', 'replayed', '', '', '', '', '', '', '', '', '', '', '\xf35e9b0f80a67864591990d4e0f61c5b', NULL, '\x6a6f622d31');
INSERT INTO public.rmq_meta VALUES ('scheduler_seen', 1798892643759);
INSERT INTO public.rmq_meta VALUES ('directory_version', 8);
INSERT INTO public.rmq_meta VALUES ('catalog_revision', 13);
INSERT INTO public.rmq_migrations VALUES (1, false, 1798892643706);
INSERT INTO public.rmq_queue_marks VALUES ('orders', 1798892643985, 0);
INSERT INTO public.rmq_queue_marks VALUES ('unchecked', 1798892643981, 0);
INSERT INTO public.rmq_queue_marks VALUES ('mail', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('archive', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('java', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('payments', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('credits', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('test-01a2d65b6a2278648d99f5dea6f348a8', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('test-01a2d65b6a227886ac2886a6a6bc5a3d', 0, 0);
INSERT INTO public.rmq_queue_marks VALUES ('ledger', 1798892644788, 0);
INSERT INTO public.rmq_queue_marks VALUES ('replayed', 0, 0);
INSERT INTO public.rmq_roles VALUES ('shop', 'The shop in Köln', 'produce,read', 'orders*');
INSERT INTO public.rmq_sessions VALUES ('2b4bbaa289d952f0afbd69df0ab19d32d2f3417fc1896679fb62a1aa26040f55', 'user:mei', 1798935843967);
ALTER TABLE ONLY public.rmq_accounts
    ADD CONSTRAINT rmq_accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_activity
    ADD CONSTRAINT rmq_activity_pkey PRIMARY KEY (minute, queue);
ALTER TABLE ONLY public.rmq_audit
    ADD CONSTRAINT rmq_audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_catalog
    ADD CONSTRAINT rmq_catalog_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY public.rmq_events
    ADD CONSTRAINT rmq_events_pkey PRIMARY KEY (message_id, version);
ALTER TABLE ONLY public.rmq_imports
    ADD CONSTRAINT rmq_imports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_jobs
    ADD CONSTRAINT rmq_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_lines
    ADD CONSTRAINT rmq_lines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_login_tries
    ADD CONSTRAINT rmq_login_tries_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.rmq_messages
    ADD CONSTRAINT rmq_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_meta
    ADD CONSTRAINT rmq_meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.rmq_migrations
    ADD CONSTRAINT rmq_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.rmq_queue_marks
    ADD CONSTRAINT rmq_queue_marks_pkey PRIMARY KEY (queue);
ALTER TABLE ONLY public.rmq_roles
    ADD CONSTRAINT rmq_roles_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.rmq_sessions
    ADD CONSTRAINT rmq_sessions_pkey PRIMARY KEY (hash);
CREATE INDEX rmq_audit_action ON public.rmq_audit USING btree (action, id);
CREATE INDEX rmq_audit_actor ON public.rmq_audit USING btree (actor, id);
CREATE INDEX rmq_audit_age ON public.rmq_audit USING btree (created_at);
CREATE INDEX rmq_audit_target ON public.rmq_audit USING btree (target, id);
CREATE INDEX rmq_catalog_revision ON public.rmq_catalog USING btree (revision);
CREATE INDEX rmq_jobs_due ON public.rmq_jobs USING btree (state, due_at);
CREATE INDEX rmq_messages_agenda ON public.rmq_messages USING btree (step, lane, due_at) WHERE (step IS NOT NULL);
CREATE INDEX rmq_messages_browse ON public.rmq_messages USING btree (queue, state, created_at, id) WHERE (queue IS NOT NULL);
CREATE INDEX rmq_messages_key ON public.rmq_messages USING btree (msg_key, created_at) WHERE (msg_key <> ''::text);
