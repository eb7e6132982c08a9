# Prometheus's alerts on heptare's text files. Name this file under rule_files in prometheus.yml.
# The limits on age suit a weekly campaign and a daily watch.
groups:
  - name: heptare
    rules:
      # The verdict already allows for noise, so this needs neither a threshold nor a delay.
      - alert: HeptareOverBudget
        expr: heptare_overhead_ratio{verdict="over"}
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.arm }}{{ with $labels.kernel }} under {{ . }}{{ end }}
            {{- with $labels.campaign }} in {{ . }}{{ end }}
            is {{ $value | humanizePercentage }} slower than {{ $labels.versus }}
            {{- with $labels.node }} on {{ . }}{{ end }}
            {{- with $labels.node_type }} on {{ . }}{{ end }}
          description: The whole 95% interval of {{ $labels.metric }} is above the budget.

      # Without this, silence could mean either "within the budget" or "cannot tell".
      - alert: HeptareCannotTell
        expr: heptare_verdict_info{verdict=~"undecided|none"}
        labels:
          severity: info
        annotations:
          summary: heptare cannot tell whether {{ $labels.arm }} is within the budget
          description: >-
            {{ or $labels.withheld "There are too few trials" }}. Run heptare analyze for advice.

      - alert: HeptareNodeSlow
        expr: heptare_watch_slowdown_ratio{state="slow"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} is {{ $value | humanizePercentage }} slower than it should be"
          description: That is against its own past, or its kind. The watch's report says more.

      - alert: HeptareNodeFailed
        expr: heptare_watch_state_info{state="failed"}
        labels:
          severity: warning
        annotations:
          summary: The watch's trials fail on {{ $labels.node }}
          description: The report of heptare watch says in which arm, and why.

      # A table has no dates, so there the file's own counts.
      - alert: HeptareStale
        expr: |
          time() - (
            max by (instance, export) (heptare_measured_timestamp_seconds)
            or max by (instance, export) (heptare_written_timestamp_seconds)
          ) > 8 * 86400
          unless on (instance, export) heptare_watch_state_info
        labels:
          severity: warning
        annotations:
          summary: The figures in {{ $labels.export }}.prom are {{ $value | humanizeDuration }} old
          description: Run a new campaign, or remove the file.

      - alert: HeptareWatchStopped
        expr: |
          time() - (
            max by (instance, export) (heptare_measured_timestamp_seconds)
            or max by (instance, export) (heptare_written_timestamp_seconds)
          ) > 2 * 86400
          and on (instance, export) heptare_watch_state_info
        labels:
          severity: warning
        annotations:
          summary: >-
            The watch {{ $labels.export }} has measured no node for {{ $value | humanizeDuration }}
          description: See the log of its timer, and whether its jobs wait in the queue.

      # The first part finds a file that was there in the last two days, the second that none is.
      - alert: HeptareMissing
        expr: |
          (
            max by (instance, export) (max_over_time(heptare_written_timestamp_seconds[2d]))
            unless on (instance, export) heptare_written_timestamp_seconds
          )
          or absent(heptare_written_timestamp_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus gets no {{ or $labels.export "*" }}.prom of heptare's
          description: See that the file is there, and that node_exporter runs and may read it.
