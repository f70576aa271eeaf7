# Runs the code of a Logstash ruby filter as an external filter of Skidway.
require 'date'
require 'ffi-rzmq'
require 'json'
require 'logger'
require 'set'
require 'time'

Encoding.default_external = Encoding::UTF_8

module LogStash
  # A time in UTC. One that came with the event keeps its text.
  class Timestamp
    include Comparable
    attr_reader :time

    def self.now = new
    def self.at(*parts) = new(Time.at(*parts))
    def self.parse_iso8601(text) = new(text)
    def self.coerce(value) = value.nil? || value.is_a?(Timestamp) ? value : new(value)

    def initialize(time = Time.now)
      @text = time if time.is_a?(String)
      @time = (@text ? Time.iso8601(@text) : time.to_time).getutc
    end

    def to_iso8601 = @text || @time.iso8601(@time.nsec % 1_000_000 == 0 ? 3 : 9)
    alias to_s to_iso8601
    alias inspect to_iso8601
    def to_json(*) = to_iso8601.to_json
    def to_time = @time
    def <=>(other) = @time <=> (other.respond_to?(:to_time) ? other.to_time : other)
    def -(other) = @time - (other.is_a?(Timestamp) ? other.time : other)
    def method_missing(name, *arguments) = @time.respond_to?(name) ? @time.getutc.public_send(name, *arguments) : super
    def respond_to_missing?(name, _private) = @time.respond_to?(name)
  end

  module Json
    ParserError = JSON::ParserError
    def self.load(text, _options = {}) = JSON.parse(text)
    def self.dump(value, _options = {}) = JSON.generate(value)
  end

  # A fraction that is written back with the digits that it came with.
  Decimal = Struct.new(:text) { def to_json(*) = text }

  # The part of Logstash's event API that filters use.
  class Event
    class << self
      # The references to the fields, besides @timestamp, that date filters write.
      attr_accessor :times

      def parse(json) = allocate.tap { |event| event.reset(JSON.parse(json, decimal_class: Decimal, max_nesting: false)) }
      def path(reference) = reference.start_with?('[') ? reference.scan(/[^\[\]]+/) : [reference]
    end
    self.times = []

    def initialize(fields = {})
      reset(copy(fields))
      @fields['@timestamp'] ||= Timestamp.now
    end

    def reset(fields)
      @fields = fields
      @cancelled = false
    end

    # As in Logstash, changing a hash or a list that this returns does not change the event.
    def get(reference)
      path = Event.path(reference)
      value = path.reduce(@fields) { |holder, key| member(holder, key) }
      return Timestamp.new(value) if value.is_a?(String) && (path == ['@timestamp'] || Event.times.include?(path)) && value.match?(/\A\d{4}-\d\d-\d\dT.*(Z|:\d\d)\z/)

      copy(value)
    end
    alias [] get

    def set(reference, value)
      put(reference, copy(value))
      value
    end
    alias []= set

    def include?(reference)
      holder, key = locate(reference)
      holder.is_a?(Hash) ? holder.key?(key) : !member(holder, key).nil?
    end

    def remove(reference)
      return unless include?(reference)

      holder, key = locate(reference)
      get(reference).tap { holder.is_a?(Hash) ? holder.delete(key) : holder.delete_at(key.to_i) }
    end

    def tag(name) = set('tags', Array(get('tags')) | [name])
    def cancel = @cancelled = true
    def uncancel = @cancelled = false
    def cancelled? = @cancelled
    def clone = Event.allocate.tap { |event| event.reset(Marshal.load(Marshal.dump(@fields))) }
    def timestamp = get('@timestamp')
    def to_hash_with_metadata = @fields.keys.to_h { |key| [key, key == '@timestamp' ? timestamp : copy(@fields[key])] }
    def to_hash = to_hash_with_metadata.except('@metadata')
    def to_json(*) = JSON.generate(@fields.except('@metadata'))
    def to_s = sprintf('%{@timestamp} %{host} %{message}')
    def reply = JSON.generate(@fields, max_nesting: false)

    JODA = { 'YYYY' => '%Y', 'yyyy' => '%Y', 'xxxx' => '%G', 'YY' => '%y', 'yy' => '%y', 'MMM' => '%b', 'MM' => '%m', 'ww' => '%V',
             'dd' => '%d', 'HH' => '%H', 'mm' => '%M', 'ss' => '%S', 'SSS' => '%L', "'" => '' }.freeze

    def sprintf(text)
      text.to_s.gsub(/%\{([^}]+)\}/) do |hole|
        name = Regexp.last_match(1)
        next timestamp.strftime(name[1..].gsub(Regexp.union(JODA.keys), JODA)) if name.start_with?('+')

        case (value = get(name))
        when nil then hole
        when Array then value.join(',')
        when Hash then JSON.generate(value)
        else value.to_s
        end
      end
    end

    # The methods from here on do what other filters did, where no rule can.

    def append(reference, value) = set(reference, include?(reference) ? [get(reference)].flatten(1) << value : value)
    def untag(name) = (set('tags', Array(get('tags')) - [name]) if include?('tags'))
    def gsub(reference, pattern, with) = (set(reference, each_text(get(reference)) { |text| text.gsub(Regexp.new(pattern), with) }) if include?(reference))
    def prune(method, pattern) = @fields = @fields.public_send(method) { |key, _| key.match?(pattern) }.merge(@fields.slice('@metadata'))

    def rename(from, to)
      return unless include?(from)

      value = member(*locate(from))
      remove(from)
      put(to, value)
    end

    def urldecode_all
      @fields.except('@metadata').each do |key, value|
        @fields[key] = each_text(value) do |text|
          decoded = text.b.gsub(/%\h\h/) { |code| code[1..].hex.chr }.force_encoding('UTF-8')
          decoded.valid_encoding? ? decoded : text
        end
      end
    end

    # Each change is the name of a transform and the characters to remove, or empty texts.
    def take_pairs(from, target, key_change, value_change)
      change = lambda do |text, (transform, characters)|
        text = text.gsub(/[#{characters}]/, '') unless characters.empty?
        { 'lowercase' => text.downcase, 'uppercase' => text.upcase, 'capitalize' => text.capitalize }.fetch(transform, text)
      end
      prefix = Event.path(target).reject(&:empty?).map { |part| "[#{part}]" }.join
      remove(from).each { |key, value| set("#{prefix}[#{change.call(key, key_change)}]", each_text(value) { |text| change.call(text, value_change) }) }
    end

    private

    def member(holder, key)
      holder.is_a?(Hash) ? holder[key] : (holder[key.to_i] if holder.is_a?(Array) && key.match?(/\A-?\d+\z/))
    end

    def store(holder, key, value)
      raise "cannot set #{key} inside a #{holder.class}" unless holder.is_a?(Hash) || holder.is_a?(Array)

      holder[holder.is_a?(Hash) ? key : Integer(key)] = value
    end

    def put(reference, value)
      *path, last = Event.path(reference)
      store(path.reduce(@fields) { |holder, key| member(holder, key) || store(holder, key, {}) }, last, value)
    end

    def locate(reference)
      *path, last = Event.path(reference)
      [path.reduce(@fields) { |holder, key| member(holder, key) }, last]
    end

    def copy(value)
      case value
      when Hash then value.to_h { |key, inner| [key.to_s, copy(inner)] }
      when Array, Set then value.map { |inner| copy(inner) }
      when Decimal then value.text.to_f
      when Time, DateTime then Timestamp.new(value)
      when Numeric then value.integer? ? value : value.to_f
      else value
      end
    end

    def each_text(value, &change)
      case value
      when String then change.call(value)
      when Array then value.map { |inner| each_text(inner, &change) }
      when Hash then value.transform_values { |inner| each_text(inner, &change) }
      else value
      end
    end
  end

  # A subclass has the filter's `init` in setup, and its `code` in call.
  class Filter
    # Logstash's logger takes a hash of details after the message.
    class Log < Logger
      %i[debug info warn error fatal].each { |level| define_method(level) { |text = nil, _details = nil| super(text) } }
      def trace(*) = nil
    end

    attr_reader :logger

    def initialize(tag: '_rubyexception', with_message: false, success: nil, times: [])
      @_tag, @_with_message, @_success = tag, with_message, success
      @logger = Log.new($stderr, level: :info)
      Event.times = times.map { |reference| Event.path(reference) }
      setup
    end

    def setup; end

    def serve
      context = ZMQ::Context.new
      socket = context.socket(ZMQ::REP)
      abort ZMQ::Util.error_string if socket.bind(ENV.fetch('SKIDWAY_FILTER_ADDRESS')).negative?
      loop do
        abort ZMQ::Util.error_string if socket.recv_strings(frames = []).negative?
        socket.send_strings(frames.map { |frame| answer(frame.force_encoding('UTF-8')) })
      end
    end

    private

    # Runs a script that defines filter(event), as the filter's `path` does.
    def load_script(path, parameters)
      define_singleton_method(:test) { |*| nil }
      instance_eval(File.read(path), path)
      register(parameters) if respond_to?(:register)
      define_singleton_method(:call) do |event, &new_event|
        kept = filter(event)
        event.cancel unless kept.include?(event)
        (kept - [event]).each(&new_event)
      end
    end

    def answer(request)
      event = Event.parse(request)
      made = []
      begin
        call(event) { |new_event| made << new_event }
        event.set(@_success, true) if @_success
      rescue StandardError, ScriptError, SystemStackError => e
        note_failure(event, e)
      end
      replies = [*made, event].reject(&:cancelled?).map(&:reply)
      replies.size > 1 ? "[#{replies.join(',')}]" : replies.join
    rescue JSON::JSONError, EncodingError => e # the code has stored what JSON cannot hold
      Event.parse(request).tap { |unchanged| note_failure(unchanged, e) }.reply
    end

    # The log names each kind of error once, without its message, which may quote the event.
    def note_failure(event, error)
      place = "#{error.class} at #{error.backtrace_locations&.find { |location| location.path != __FILE__ }}"
      warn "#{place}; such events are tagged #{@_tag}" if (@_failures ||= Set.new).add?(place)
      event.tag(@_with_message ? "#{@_tag}: #{error.message}" : @_tag)
    end
  end
end
