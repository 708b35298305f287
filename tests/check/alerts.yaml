# For `promtool test rules`: a node with one GPU that is fenced, and one that is never tested.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'cushion_check_verdict{instance="a",verdict="incomplete"}', values: 0x200}
      - {series: 'cushion_gpu_verdict{instance="a",gpu="0",verdict="faulty"}', values: 1x200}
      - {series: 'cushion_gpu_fenced{instance="a",gpu="0"}', values: 1x200}
      - {series: 'cushion_gpu_verdict{instance="a",gpu="1",verdict="incomplete"}', values: 1x200}
    alert_rule_test:
      - {eval_time: 190m, alertname: GpuFaulty, exp_alerts: []}
      - eval_time: 190m
        alertname: GpuCheckIncomplete
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: The GPUs of a have not been tested for hours}
