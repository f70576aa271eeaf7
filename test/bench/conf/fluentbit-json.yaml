service:
  flush: 0.2
  log_level: warn
  scheduler.base: 1
  scheduler.cap: 2
pipeline:
  inputs:
    - name: tcp
      listen: 127.0.0.1
      port: {{IN_PORT}}
      format: json
      chunk_size: 256
      buffer_size: 1024
  filters:
    - name: grep
      match: '*'
      exclude: level ^debug$
    - name: modify
      match: '*'
      rename: msg message
      add: env prod
      set: password REDACTED
  outputs:
    - name: tcp
      match: '*'
      host: 127.0.0.1
      port: {{OUT_PORT}}
      format: json_lines
      json_date_key: false
      workers: 1
      retry_limit: no_limits
