service:
  flush: 0.2
  log_level: warn
  scheduler.base: 1
  scheduler.cap: 2
parsers:
  - name: p
    format: regex
    regex: '^\<(?<pri>[0-9]{1,5})\>1 (?<time>[^ ]+) (?<host>[^ ]+) (?<app>[^ ]+) (?<pid>[-0-9]+) (?<msgid>[^ ]+) (?<extradata>(\[(.*?)\]|-)) (?<message>.+)$'
    time_key: time
    time_format: '%Y-%m-%dT%H:%M:%S.%L%z'
    time_keep: on
pipeline:
  inputs:
    - name: syslog
      mode: tcp
      listen: 127.0.0.1
      port: {{IN_PORT}}
      threaded: true
      parser: p
      buffer_chunk_size: 256k
      buffer_max_size: 1M
  outputs:
    - name: tcp
      match: '*'
      host: 127.0.0.1
      port: {{OUT_PORT}}
      format: json_lines
      json_date_key: false
      workers: 1
      retry_limit: no_limits
