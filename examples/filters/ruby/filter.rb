# Drop health checks, and give other requests a status_class such as "4xx".
require 'ffi-rzmq'
require 'json'

def handle(request)
  event = JSON.parse(request)
  return '' if event['path'] == '/healthz' # an empty reply drops the event
  return request unless event['status'].is_a?(Integer)

  JSON.generate(event.merge('status_class' => "#{event['status'] / 100}xx"))
end

context = ZMQ::Context.new
socket = context.socket(ZMQ::REP)
backend = ARGV[0] # a broker's, if any
own = ENV.fetch('SKIDWAY_FILTER_ADDRESS', 'tcp://127.0.0.1:2121')
abort ZMQ::Util.error_string if (backend ? socket.connect(backend) : socket.bind(own)).negative?
loop do # a frame is an event; with `batch` there are several
  abort ZMQ::Util.error_string if socket.recv_strings(frames = []).negative?
  socket.send_strings(frames.map { |frame| handle(frame) })
end
