"""A stock libzmq peer: peer.py send|receive TYPE bind|connect ADDRESS [TOPIC].

A message is a line of stdin or stdout, with tabs between its frames.
"""
import sys
import zmq

direction, kind, side, address, *topic = sys.argv[1:]
socket = zmq.Context().socket(getattr(zmq, kind))
if kind == "SUB":
    socket.subscribe("".join(topic))
getattr(socket, side)(address)
if direction == "send":
    if kind == "XPUB":
        socket.recv()  # the first subscription
    for line in sys.stdin.buffer:
        socket.send_multipart(line[:-1].split(b"\t"))
    socket.close()
    socket.context.term()
else:
    while True:
        sys.stdout.buffer.write(b"\t".join(socket.recv_multipart()) + b"\n")
        if not socket.poll(0):
            sys.stdout.buffer.flush()
