"""Credits each paid order exactly once, with an inbox: python3 bank.py"""

import json
import logging
import os
import time
from urllib.parse import quote

import psycopg

import rmq


def credit(db, message):
    # The id commits together with the effect. A second copy finds it, or waits for the first one's transaction.
    # The run rises when an operator redelivers the message to have its effect again.
    owner = f"bank/{message['run']}" if message["run"] else "bank"
    with db.transaction():
        first = db.execute(
            "INSERT INTO rmq_inbox (owner, id, written_at) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            (owner, message["id"], time.time_ns() // 1_000_000),
        ).rowcount
        if first:
            payment = json.loads(message["body"])
            db.execute("INSERT INTO credits (order_id, cents) VALUES (%s, %s)", (payment["order"], payment["cents"]))


def handle(db, message):
    path = "/messages/" + quote(message["id"], safe="")
    try:
        credit(db, message)
    except psycopg.OperationalError:
        raise  # the database is away, which is no fault of this message
    except Exception as error:
        rmq.post(path + "/fail", {"delivery": message["delivery"], "reason": repr(error)})
    else:
        rmq.post(path + "/ack")  # only after the commit


def main():
    while True:
        try:
            with psycopg.connect(os.environ["BANK_DB"], autocommit=True) as db:
                while True:
                    for message in rmq.post("/queues/credits/receive", {"limit": 10, "wait": "2s"})["items"]:
                        handle(db, message)
        except (OSError, psycopg.OperationalError) as error:
            # RMQ sends again whatever it has had no answer to.
            logging.warning("trying again in a second: %s", error)
            time.sleep(1)


if __name__ == "__main__":
    main()
