# Prometheus alert rules for Skidway. Check them with: promtool check rules alerts.yml
groups:
  - name: skidway
    rules:
      - alert: SkidwayDown
        expr: up{job="skidway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SkidwayJournalFull
        expr: skidway_journal_full == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The journal of {{ $labels.output }} is full, so its inputs wait or events are dropped."
          description: "Repair the destination, free disk, or raise journal.max_size."

      - alert: SkidwayEventsLost
        expr: increase(skidway_output_dropped_events_total{reason=~"journal_full|max_age|damaged"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.output }} lost undelivered events ({{ $labels.reason }})."

      - alert: SkidwayInputLosing
        expr: increase(skidway_input_dropped_events_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.input }} lost events before they reached a journal ({{ $labels.reason }})."

      # The second half covers gaps that are found at a start, before the first scrape.
      - alert: SkidwayInputGap
        expr: >-
          increase(skidway_input_gaps_total[15m]) > 0
          or (skidway_input_gaps_total > 0 and on (job, instance) time() - process_start_time_seconds < 900)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.input }} may have missed events that it cannot fetch again."
          description: "The log and skidway top say where, and what to change."

      - alert: SkidwayDeadLettersFull
        expr: skidway_dead_letters_full == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} is paused until its dead letters are replayed or purged."

      - alert: SkidwayOutputBehind
        expr: skidway_journal_backlog_age_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events have waited {{ $value | humanizeDuration }} for {{ $labels.output }}."
          description: "skidway top shows why."

      - alert: SkidwayJournalFillingUp
        expr: predict_linear(skidway_journal_backlog_bytes[30m], 4 * 3600) > skidway_journal_max_size_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "At this rate the journal of {{ $labels.output }} is full within four hours."

      - alert: SkidwayComponentFailing
        expr: skidway_component_faults > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has a fault that has not healed."
          description: "The log and skidway top give its cause."

      - alert: SkidwayNewDeadLetters
        expr: delta(skidway_dead_letters_events[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} has new dead letters."
          description: "skidway journal status gives the reasons."

      - alert: SkidwayReloadRejected
        expr: skidway_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs an older topology, and may not start on the saved one."
          description: "skidway check lists the problems."

      - alert: SkidwayOrphanedJournal
        expr: skidway_orphaned_events > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} holds events for an output that has left the file."

      - alert: SkidwayBrokerNotPassing
        expr: rate(skidway_broker_received_events_total[10m]) > 0 and rate(skidway_broker_passed_events_total[10m]) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The broker on {{ $labels.instance }} takes events that no receiver acknowledges."
