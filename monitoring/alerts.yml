# Prometheus alert rules. runbook.md has a section for each, and monitoring.md says how to scrape.
groups:
  - name: coldgate
    interval: 5s
    rules:
      - alert: ColdgateHotKey
        expr: coldgate_cache_lock_max_waiters > 500
        for: 10s
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} requests wait for one key in zone {{ $labels.zone }} of {{ $labels.instance }}"
          action: Find the key on the status page, and see why the origin is slow to give it.

      - alert: ColdgateLockTimeouts
        expr: |
          rate(coldgate_cache_lock_timeouts_total[5m])
            / sum without (cause) (rate(coldgate_cache_misses_total[5m])) > 0.02
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of misses gave up waiting for a fill in zone {{ $labels.zone }} of {{ $labels.instance }}"
          action: Compare the fill time and the queue's wait with proxy_cache_lock_timeout.

      - alert: ColdgateLockAgeReleases
        expr: increase(coldgate_cache_lock_age_releases_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Fills outlast proxy_cache_lock_age in zone {{ $labels.zone }} of {{ $labels.instance }}
          action: Find the slow keys on the status page, and time them at the origin.

      # The default budget holds retries just under 10%, so those that it stopped count too.
      - alert: ColdgateRetries
        expr: |
          (rate(coldgate_origin_retries_total[5m]) + rate(coldgate_origin_retries_denied_total[5m]))
            / rate(coldgate_origin_requests_total[5m]) > 0.1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Retries, made or denied, are {{ $value | humanizePercentage }} of origin requests in zone {{ $labels.zone }} of {{ $labels.instance }}"
          action: Check the origin, and make sure that no other tier retries too.

      - alert: ColdgateRefusals
        expr: |
          sum without (outcome) (rate(coldgate_requests_total{outcome="rejected"}[1m]))
            / sum without (outcome) (rate(coldgate_requests_total{outcome!="warm"}[1m])) > 0.01
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of cold requests are refused in zone {{ $labels.zone }} of {{ $labels.instance }}"
          action: Open the status page, and do what its diagnosis says.

      - alert: ColdgateBreakerOpen
        expr: coldgate_breakers_open > 0
        labels:
          severity: critical
        annotations:
          summary: A breaker is open on {{ $labels.instance }}
          action: Repair the upstream that the status page names. The breaker closes by itself.

      - alert: ColdgateCacheWriteFailures
        expr: sum without (zone) (increase(coldgate_cache_write_failures_total[5m])) > 0 or coldgate_cache_unwritable > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write to its cache"
          action: Check the space, inodes and permissions of the cache's directory.

      - alert: ColdgateStoreFailing
        expr: sum without (outcome) (rate(coldgate_store_requests_total{outcome!="ok"}[1m])) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} fails at a {{ $labels.operation }} in {{ $labels.store }}"
          action: Read the cause in nginx's error log. Pictures are made locally meanwhile.
