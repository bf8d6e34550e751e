"""Pays an order with a pre-message, and answers RMQ's check-backs.

python3 barrier.py pay ORDER CENTS
python3 barrier.py serve PORT
"""

import base64
import contextlib
import hmac
import http.server
import json
import os
import sys
import time
import uuid

import psycopg

import rmq

PRODUCER = "shop"
MAX_BODY = 4 << 20
MARK = "INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES (%s, %s, %s, %s)"


def connect():
    return psycopg.connect(os.environ["SHOP_DB"], autocommit=True)


def now():
    return time.time_ns() // 1_000_000


def pay(db, order, cents):
    message_id = uuid.uuid4().hex  # a new one for each transaction, also for a retry
    with db.transaction():
        # The marker comes before the pre-send, so that no check-back can come before the marker.
        db.execute(MARK, (PRODUCER, message_id, 1, now()))
        rmq.post("/messages", {
            "mode": "prepare", "id": message_id, "queue": "credits", "producer": PRODUCER,
            "key": order, "body": {"order": order, "cents": cents},
        })
        db.execute("INSERT INTO payments (order_id, cents) VALUES (%s, %s)", (order, cents))
    # If this is lost, or after a rollback, the check-back decides.
    with contextlib.suppress(OSError):
        rmq.post(f"/messages/{message_id}/confirm")


def committed(db, message_id):
    """Waits for the outcome of a message's transaction. One that has not begun can then never commit."""
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        db.execute("SET LOCAL lock_timeout = '4s'")
        db.execute(MARK + " ON CONFLICT DO NOTHING", (PRODUCER, message_id, 0, now()))
        return db.execute("SELECT committed FROM rmq_barrier WHERE owner = %s AND id = %s", (PRODUCER, message_id)).fetchone()[0]


def is_signed(secret, headers, body):
    """Checks a request as Standard Webhooks defines it. During a rotation, it has several signatures."""
    key = base64.b64decode(secret[6:]) if secret.startswith("whsec_") else secret.encode()
    message_id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > 300:
        return False
    wanted = b"v1," + base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode("latin-1") + body, "sha256"))
    return any(hmac.compare_digest(wanted, given) for given in headers.get("webhook-signature", "").encode("latin-1").split())


class CheckBack(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        length = self.headers.get("Content-Length", "")
        body = self.rfile.read(min(int(length), MAX_BODY)) if length.isdecimal() else b""
        # Any answer but 200 means "unknown", and RMQ asks again.
        if not is_signed(os.environ["CHECK_SECRET"], self.headers, body):
            return self.send_error(401)
        if self.headers.get("x-rmq-producer") != PRODUCER:
            return self.send_error(421)
        try:
            with connect() as db:
                answer = committed(db, self.headers["webhook-id"])
        except psycopg.Error:
            return self.send_error(503)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"code": 0, "data": answer}).encode())


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), CheckBack).serve_forever()
    else:
        with connect() as connection:
            pay(connection, sys.argv[2], int(sys.argv[3]))
