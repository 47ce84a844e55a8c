# promtool test rules alerts-test.yml
# Instance a is over each threshold, and b is just under it. A check with no exp_alerts expects none.
rule_files: [alerts.yml]
evaluation_interval: 5s
tests:
  - name: over 500 waiters on one key, for 10 s
    interval: 5s
    input_series:
      - {series: 'coldgate_cache_lock_max_waiters{instance="a", zone="cold"}', values: 0 900 900 0 501 501 501 0}
      - {series: 'coldgate_cache_lock_max_waiters{instance="b", zone="cold"}', values: 500x7}
    alert_rule_test:
      - {alertname: ColdgateHotKey, eval_time: 10s}
      - {alertname: ColdgateHotKey, eval_time: 25s}
      - alertname: ColdgateHotKey
        eval_time: 30s
        exp_alerts:
          - exp_labels: {instance: a, zone: cold, severity: critical}
            exp_annotations:
              summary: 501 requests wait for one key in zone cold of a
              action: Find the key on the status page, and see why the origin is slow to give it.
      - {alertname: ColdgateHotKey, eval_time: 35s}

  - name: lock timeouts over 2% of misses of all causes
    interval: 5s
    input_series:
      - {series: 'coldgate_cache_lock_timeouts_total{instance="a", zone="cold"}', values: 0+3x30}
      - {series: 'coldgate_cache_misses_total{instance="a", zone="cold", cause="absent"}', values: 0+100x30}
      - {series: 'coldgate_cache_lock_timeouts_total{instance="b", zone="cold"}', values: 0+3x30}
      - {series: 'coldgate_cache_misses_total{instance="b", zone="cold", cause="absent"}', values: 0+100x30}
      - {series: 'coldgate_cache_misses_total{instance="b", zone="cold", cause="expired"}', values: 0+55x30}
    alert_rule_test:
      - {alertname: ColdgateLockTimeouts, eval_time: 55s}
      - alertname: ColdgateLockTimeouts
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, zone: cold, severity: warning}
            exp_annotations:
              summary: 3% of misses gave up waiting for a fill in zone cold of a
              action: Compare the fill time and the queue's wait with proxy_cache_lock_timeout.

  - name: one release by age, but not a restart
    interval: 5s
    input_series:
      - {series: 'coldgate_cache_lock_age_releases_total{instance="a", zone="cold"}', values: 0 0 1x80}
      - {series: 'coldgate_cache_lock_age_releases_total{instance="b", zone="cold"}', values: 7 7 0x80}
    alert_rule_test:
      - {alertname: ColdgateLockAgeReleases, eval_time: 5s}
      - alertname: ColdgateLockAgeReleases
        eval_time: 10s
        exp_alerts:
          - exp_labels: {instance: a, zone: cold, severity: warning}
            exp_annotations:
              summary: Fills outlast proxy_cache_lock_age in zone cold of a
              action: Find the slow keys on the status page, and time them at the origin.
      - {alertname: ColdgateLockAgeReleases, eval_time: 6m}

  - name: retries over 10% of origin requests, even where the budget holds them back
    interval: 5s
    input_series:
      - {series: 'coldgate_origin_requests_total{instance="a", zone="cold"}', values: 0+100x30}
      - {series: 'coldgate_origin_retries_total{instance="a", zone="cold"}', values: 0+9x30}
      - {series: 'coldgate_origin_retries_denied_total{instance="a", zone="cold"}', values: 0+11x30}
      - {series: 'coldgate_origin_requests_total{instance="b", zone="cold"}', values: 0+100x30}
      - {series: 'coldgate_origin_retries_total{instance="b", zone="cold"}', values: 0+9x30}
      - {series: 'coldgate_origin_retries_denied_total{instance="b", zone="cold"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: ColdgateRetries, eval_time: 55s}
      - alertname: ColdgateRetries
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, zone: cold, severity: warning}
            exp_annotations:
              summary: Retries, made or denied, are 20% of origin requests in zone cold of a
              action: Check the origin, and make sure that no other tier retries too.

  - name: sustained refusals, however many hits there are, but not one burst
    interval: 5s
    input_series:
      - {series: 'coldgate_requests_total{instance="a", zone="cold", outcome="warm"}', values: 0+90000x40}
      - {series: 'coldgate_requests_total{instance="a", zone="cold", outcome="passed"}', values: 0+95x40}
      - {series: 'coldgate_requests_total{instance="a", zone="cold", outcome="rejected"}', values: 0+5x40}
      - {series: 'coldgate_requests_total{instance="b", zone="cold", outcome="passed"}', values: 0+95x40}
      - {series: 'coldgate_requests_total{instance="b", zone="cold", outcome="rejected"}', values: 0 5000x39}
    alert_rule_test:
      - {alertname: ColdgateRefusals, eval_time: 110s}
      - alertname: ColdgateRefusals
        eval_time: 130s
        exp_alerts:
          - exp_labels: {instance: a, zone: cold, severity: critical}
            exp_annotations:
              summary: 5% of cold requests are refused in zone cold of a
              action: Open the status page, and do what its diagnosis says.

  - name: an open breaker
    interval: 5s
    input_series:
      - {series: 'coldgate_breakers_open{instance="a"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: ColdgateBreakerOpen, eval_time: 0s}
      - alertname: ColdgateBreakerOpen
        eval_time: 5s
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: A breaker is open on a
              action: Repair the upstream that the status page names. The breaker closes by itself.
      - {alertname: ColdgateBreakerOpen, eval_time: 10s}

  - name: one failed write, and for as long as nothing is stored
    interval: 5s
    input_series:
      - {series: 'coldgate_cache_write_failures_total{instance="a", zone="cold"}', values: 0 0 1x100}
      - {series: 'coldgate_cache_unwritable{instance="a"}', values: 0 0 0 1x80 0x19}
    alert_rule_test:
      - {alertname: ColdgateCacheWriteFailures, eval_time: 5s}
      - alertname: ColdgateCacheWriteFailures
        eval_time: 10s
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a cannot write to its cache
              action: Check the space, inodes and permissions of the cache's directory.
      - alertname: ColdgateCacheWriteFailures
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a cannot write to its cache
              action: Check the space, inodes and permissions of the cache's directory.
      - {alertname: ColdgateCacheWriteFailures, eval_time: 8m}

  - name: a store that keeps failing, and one that failed once
    interval: 5s
    input_series:
      - {series: 'coldgate_store_requests_total{instance="a", store="s3", operation="write", outcome="failed"}', values: 0+1x60}
      - {series: 'coldgate_store_requests_total{instance="a", store="s3", operation="read", outcome="ok"}', values: 0+9x60}
      - {series: 'coldgate_store_requests_total{instance="a", store="valkey", operation="read", outcome="failed"}', values: 0 1x60}
    alert_rule_test:
      - {alertname: ColdgateStoreFailing, eval_time: 1m}
      - alertname: ColdgateStoreFailing
        eval_time: 130s
        exp_alerts:
          - exp_labels: {instance: a, store: s3, operation: write, severity: warning}
            exp_annotations:
              summary: a fails at a write in s3
              action: Read the cause in nginx's error log. Pictures are made locally meanwhile.
