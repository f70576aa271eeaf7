service:
  flush: 0.2
  log_level: warn
  scheduler.base: 1
  scheduler.cap: 2
pipeline:
  inputs:
    - name: tail
      path: {{FILE}}
      read_from_head: on
      key: message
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
