# Prometheus alert rules for Skidway. Check them with: promtool check rules alerts.yml
# skidway_problems is what `skidway top` shows, which also gives each problem's cause.
groups:
  - name: skidway
    rules:
      - alert: SkidwayDown
        expr: up{job="skidway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SkidwayEventsLost
        expr: skidway_problems{state=~"LOST|LOSING|GAP"} > 0
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has lost events, or may have ({{ $labels.state }})."
          description: "skidway audit says how many, and the log says where."

      # A drop can fall between two scrapes, and the counters keep it.
      - alert: SkidwayEventsDropped
        expr: >-
          increase(skidway_output_dropped_events_total{reason=~"journal_full|max_age"}[10m]) > 0
          or increase(skidway_input_dropped_events_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.input }}{{ $labels.output }} dropped events ({{ $labels.reason }})."

      - alert: SkidwayJournalFull
        expr: skidway_problems{state="FULL"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The journal of {{ $labels.name }} is full, so its inputs wait or events are dropped."
          description: "Repair the destination, free disk, or raise journal.max_size."

      - alert: SkidwayDeadLettersFull
        expr: skidway_dead_letters_full == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} is paused until its dead letters are replayed or purged."

      # This takes its severity from the diagnosis.
      - alert: SkidwayProblem
        expr: skidway_problems{state!~"LOST|LOSING|GAP|FULL"} > 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.state }} {{ $labels.kind }} {{ $labels.name }}"
          description: "skidway top gives the cause."

      - alert: SkidwayJournalFillingUp
        expr: predict_linear(skidway_journal_backlog_bytes[30m], 4 * 3600) > skidway_journal_max_size_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "At this rate the journal of {{ $labels.output }} is full within four hours."
