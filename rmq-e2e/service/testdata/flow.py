"""Takes messages from pre-send to acknowledgement with a client that Apache Thrift generated."""

import os
import sys

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TFramedTransport

from rmq_api import RmqService, ttypes as api

socket = TSocket(sys.argv[1], int(sys.argv[2]))
socket.setTimeout(120_000)
transport = TFramedTransport(socket)
transport.open()
rmq = RmqService.Client(TBinaryProtocol(transport))
token = os.environ["RMQ_TOKEN"]
body = bytes(range(256))


def message(message_id):
    return api.SendRequest(token, "python", body, messageId=message_id, headers={"city": "北京"})


def receive():
    [copy] = rmq.receiveMessages(api.ReceiveRequest(token, "python", limit=10)).messages
    return copy


queue = rmq.declareQueue(api.DeclareQueueRequest(token, api.Queue("python", resend=[0])))
assert queue.target.kind == "pull", queue

assert rmq.createPreMessage(message("py-1")).state == "prepared"
assert rmq.confirmAndSendMessage(api.MessageRequest(token, "py-1")).state == "ready"

results = rmq.batch(api.BatchRequest(token, [
    api.BatchItem(createPreMessage=message("py-2")),
    api.BatchItem(cancelMessage=api.MessageRequest("", "py-2")),
    api.BatchItem(confirmAndSendMessage=api.MessageRequest("", "py-2")),
])).results
assert results[1].receipt.state == "cancelled", results
assert results[2].error.code == "CONFLICT", results

first = receive()
assert (first.messageId, first.messageBody, first.headers) == ("py-1", body, {"city": "北京"}), first
rmq.failMessage(api.FailRequest(token, "py-1", delivery=first.delivery, reason="not yet"))
assert receive().attempt == 2
assert rmq.deleteMessageById(api.MessageRequest(token, "py-1")).state == "done"

try:
    rmq.cancelMessage(api.MessageRequest("wrong", "py-1"))
except api.RmqError as error:
    assert error.code == "UNAUTHENTICATED", error
else:
    sys.exit("a wrong token was accepted")
