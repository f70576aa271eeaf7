service:
  flush: 0.2
  log_level: warn
  scheduler.base: 1
  scheduler.cap: 2
parsers:
  - name: p
    format: regex
    regex: '^(?<client>[^ ]*) (?<ident>[^ ]*) (?<user>[^ ]*) \[(?<time>[^\]]*)\] "(?<method>[^ ]+) (?<path>[^ ]*) (?<proto>[^"]*)" (?<status>[^ ]*) (?<bytes>[^ ]*) "(?<referer>[^"]*)" "(?<agent>[^"]*)"$'
pipeline:
  inputs:
    - name: tcp
      listen: 127.0.0.1
      port: {{IN_PORT}}
      format: none
      parser: p
      chunk_size: 256
      buffer_size: 1024
  outputs:
    - name: tcp
      match: '*'
      host: 127.0.0.1
      port: {{OUT_PORT}}
      format: json_lines
      json_date_key: false
      workers: 1
      retry_limit: no_limits
