# For `promtool test rules`.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'profcoord_job_problems{job_id="1",job_name="a",kind="hang"}', values: 1x20}
      - {series: 'profcoord_job_problems{job_id="2",job_name="b",kind="leak"}', values: 1x20}
      - {series: 'profcoord_job_problems{job_id="3",job_name="c",kind="slow-rank"}', values: 1x20}
      - {series: 'profcoord_job_problems{job_id="4",job_name="d",kind="gil"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JobHangs",job_id="1"}', value: 1}
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="JobHangs",job_id="1"}', value: 1}
          - {labels: '{alertname="JobLeaks",job_id="2"}', value: 1}
          - {labels: '{alertname="JobHasSlowRank",job_id="3"}', value: 1}
