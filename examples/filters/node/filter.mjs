// Drop health checks, and give other requests a status_class such as "4xx".
import { Reply } from "zeromq";

function handle(frame) {
  const request = frame.toString();
  const { path, status } = JSON.parse(request);
  if (path === "/healthz") return ""; // an empty reply drops the event
  if (!Number.isInteger(status)) return request;
  // Added to the text, as JSON.stringify would round integers past 2^53.
  return `${request.slice(0, -1)},"status_class":"${Math.trunc(status / 100)}xx"}`;
}

const socket = new Reply();
const backend = process.argv[2]; // a broker's, if any
if (backend) socket.connect(backend);
else await socket.bind(process.env.SKIDWAY_FILTER_ADDRESS ?? "tcp://127.0.0.1:2121");
// A frame is an event; with `batch` there are several.
for await (const frames of socket) await socket.send(frames.map(handle));
