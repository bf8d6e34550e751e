"""Pays an order, and tells the bank through the outbox: python3 shop.py ORDER CENTS"""

import json
import os
import sys

import psycopg


def pay(db, order, cents):
    body = json.dumps({"order": order, "cents": cents}).encode()
    # Both rows commit or neither does. `rmq relay` sends the message.
    with db.transaction():
        db.execute("INSERT INTO rmq_outbox (queue, msg_key, body) VALUES ('credits', %s, %s)", (order, body))
        db.execute("INSERT INTO payments (order_id, cents) VALUES (%s, %s)", (order, cents))


if __name__ == "__main__":
    with psycopg.connect(os.environ["SHOP_DB"], autocommit=True) as connection:
        pay(connection, sys.argv[1], int(sys.argv[2]))
