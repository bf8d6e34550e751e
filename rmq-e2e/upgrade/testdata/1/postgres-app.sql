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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.rmq_barrier (
    owner text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    committed smallint NOT NULL,
    written_at bigint NOT NULL
);
CREATE TABLE public.rmq_barrier_tag (
    id smallint NOT NULL,
    tag text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.rmq_inbox (
    owner text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    written_at bigint NOT NULL
);
CREATE TABLE public.rmq_outbox (
    seq bigint NOT NULL,
    id text DEFAULT (gen_random_uuid())::text NOT NULL COLLATE pg_catalog."C",
    queue text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    topic text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    msg_key text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    body bytea NOT NULL,
    routing_key text,
    content_type text,
    headers text,
    delay_ms bigint,
    deliver_at bigint,
    parked_at bigint,
    reason text
);
CREATE TABLE public.rmq_outbox_lease (
    id smallint NOT NULL,
    holder text NOT NULL COLLATE pg_catalog."C",
    beat bigint NOT NULL
);
CREATE SEQUENCE public.rmq_outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.rmq_outbox_seq_seq OWNED BY public.rmq_outbox.seq;
ALTER TABLE ONLY public.rmq_outbox ALTER COLUMN seq SET DEFAULT nextval('public.rmq_outbox_seq_seq'::regclass);
INSERT INTO public.rmq_barrier VALUES ('payments', '01a2d65b69f37640bac526371bba91eb-f3d2bd3ed0c311c3', 1, 1798892644851);
INSERT INTO public.rmq_barrier_tag VALUES (1, 'f3d2bd3ed0c311c3');
INSERT INTO public.rmq_inbox VALUES ('accounts', 'handled', 1798892644897);
INSERT INTO public.rmq_outbox VALUES (2, 'row-behind', 'undeclared', '', 'Köln', '\x726f772d626568696e64', NULL, NULL, '{"city":"Köln"}', NULL, NULL, NULL, NULL);
INSERT INTO public.rmq_outbox VALUES (1, 'row-parked', 'undeclared', '', 'Köln', '\x726f772d7061726b6564', NULL, NULL, '{"city":"Köln"}', NULL, NULL, 1798892644867, 'NOT_FOUND: queue "undeclared" is not declared; declare it with declareQueue, PUT /api/v1/queues/undeclared or rmq apply');
INSERT INTO public.rmq_outbox VALUES (3, 'row-waiting', 'payments', '', 'Köln', '\x726f772d77616974696e67', NULL, NULL, '{"city":"Köln"}', NULL, NULL, NULL, NULL);
INSERT INTO public.rmq_outbox_lease VALUES (1, '', 1);
SELECT pg_catalog.setval('public.rmq_outbox_seq_seq', 3, true);
ALTER TABLE ONLY public.rmq_barrier
    ADD CONSTRAINT rmq_barrier_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.rmq_barrier_tag
    ADD CONSTRAINT rmq_barrier_tag_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_inbox
    ADD CONSTRAINT rmq_inbox_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.rmq_outbox_lease
    ADD CONSTRAINT rmq_outbox_lease_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rmq_outbox
    ADD CONSTRAINT rmq_outbox_pkey PRIMARY KEY (seq);
CREATE INDEX rmq_barrier_age ON public.rmq_barrier USING btree (owner, written_at, id);
CREATE INDEX rmq_inbox_age ON public.rmq_inbox USING btree (owner, written_at, id);
CREATE INDEX rmq_outbox_parked ON public.rmq_outbox USING btree (msg_key) WHERE (parked_at IS NOT NULL);
