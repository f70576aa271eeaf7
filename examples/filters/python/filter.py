"""Drop health checks, and give other requests a status_class such as "4xx"."""

import json
import os
import sys

import zmq


def handle(request: bytes) -> bytes:
    event = json.loads(request.decode())
    if event.get("path") == "/healthz":
        return b""  # an empty reply drops the event
    if type(event.get("status")) is not int:
        return request
    event["status_class"] = f"{event['status'] // 100}xx"
    return json.dumps(event).encode()


socket = zmq.Context().socket(zmq.REP)
if len(sys.argv) > 1:
    if "CURVE_SECRET_KEY" in os.environ:  # for a broker that has `curve`
        secret_key = os.environ["CURVE_SECRET_KEY"].encode()
        socket.curve_secretkey = secret_key
        socket.curve_publickey = zmq.curve_public(secret_key)
        socket.curve_serverkey = os.environ["CURVE_SERVER_KEY"].encode()
    socket.connect(sys.argv[1])  # a broker's backend
else:
    socket.bind(os.environ.get("SKIDWAY_FILTER_ADDRESS", "tcp://127.0.0.1:2121"))
while True:  # a frame is an event; with `batch` there are several
    socket.send_multipart([handle(frame) for frame in socket.recv_multipart()])
