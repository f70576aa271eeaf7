# A stock libzmq peer: peer.rb send|receive TYPE bind|connect ADDRESS [TOPIC].
# A message is a line of stdin or stdout, with tabs between its frames.
require "ffi-rzmq"

direction, kind, side, address, topic = ARGV
context = ZMQ::Context.new
socket = context.socket(ZMQ.const_get(kind))
socket.setsockopt(ZMQ::SUBSCRIBE, topic.to_s) if kind == "SUB"
abort ZMQ::Util.error_string if socket.public_send(side, address) < 0
if direction == "send"
  socket.recv_string(+"") if kind == "XPUB" # the first subscription
  $stdin.binmode.each_line { |line| socket.send_strings(line.chomp.split("\t", -1)) }
  socket.close
  context.terminate
else
  $stdout.binmode.sync = true
  loop do
    socket.recv_strings(frames = [])
    puts frames.join("\t")
  end
end
