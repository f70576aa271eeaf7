"""A worker for the tests, which does what each event's `do` says.

Arguments are NAME=VALUE: bind or connect (an address), socket (REP or ROUTER),
sleep (seconds for each request), mode (text, crash, hang, babble, picky, extra or
once), until (a file whose existence mends the mode), secret (a CURVE key) and server
(the public key of the CURVE server, unless this is it).
"""

import json
import os
import sys
import time

import zmq

options = dict(argument.split("=", 1) for argument in sys.argv[1:])


def mode() -> str:
    return "" if os.path.exists(options.get("until", "")) else options.get("mode", "")


def handle(request: bytes) -> bytes:
    if mode() == "text":
        return b"" if request == b"drop" else request.upper()
    event = json.loads(request)
    action = event.get("do", mode())
    if action == "crash":
        os._exit(3)
    if action == "hang":
        time.sleep(3600)
    if action == "babble" or action == "picky" and "n" in event:
        return b"null"
    time.sleep(event.get("sleep", 0))
    if action == "huge":
        return b'{"x":"' + b"x" * int(event["size"]) + b'"}'
    if "reply" in event:
        return str(event["reply"]).encode()
    return request[:-1] + b',"seen":true}'


def serve(frames: list[bytes]) -> list[bytes]:
    os.write(1, b"%d %s\n" % (len(frames), frames[0][:60]))
    time.sleep(float(options.get("sleep", 0)))
    replies = [handle(frame) for frame in frames]
    return replies + [b"{}"] * (mode() == "extra" or b'"extra"' in b"".join(frames))


context = zmq.Context()
socket = context.socket(getattr(zmq, options.get("socket", "REP")))
if "secret" in options:
    socket.curve_secretkey = options["secret"].encode()
    if "server" in options:
        socket.curve_publickey = zmq.curve_public(options["secret"].encode())
        socket.curve_serverkey = options["server"].encode()
    else:
        socket.curve_server = True
if "connect" in options:
    socket.connect(options["connect"])
else:
    socket.bind(options.get("bind") or os.environ["SKIDWAY_FILTER_ADDRESS"])
while True:
    frames = socket.recv_multipart()
    if options.get("socket") == "ROUTER":  # it answers twice, with noise between
        envelope = frames[:3]
        socket.send_multipart(envelope + serve(frames[3:]))
        socket.send_multipart([envelope[0], b"noise"])
        socket.send_multipart(envelope + [b'{"duplicate":true}'])
        continue
    socket.send_multipart(serve(frames))
    if mode() == "once":
        socket.recv_multipart()
        os._exit(0)
