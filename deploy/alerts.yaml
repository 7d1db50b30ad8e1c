# Prometheus's alerting rules for `profcoord --continuous --metrics`. See docs/service.md.
groups:
  - name: profcoord
    rules:
      - alert: JobHangs
        expr: profcoord_job_problems{kind="hang"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.job_name }} hangs. See: profctl jobs ADDRESS --job '#{{ $labels.job_id }}'"
      - alert: JobLeaks
        expr: profcoord_job_problems{kind="leak"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} leaks memory. See: profctl jobs ADDRESS --job '#{{ $labels.job_id }}'"
      - alert: JobHasSlowRank
        expr: profcoord_job_problems{kind="slow-rank"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A rank holds up job {{ $labels.job_name }}. See: profctl jobs ADDRESS --job '#{{ $labels.job_id }}'"
      - alert: ProfilerFallsBehind
        expr: profcoord_rollup_lag_seconds > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The coordinator cannot sum samples as fast as they come.
