groups:
  - name: cushion
    rules:
      - alert: GpuFaulty
        expr: cushion_gpu_verdict{verdict="faulty"} == 1 unless ignoring(verdict) cushion_gpu_fenced == 1
        labels: {severity: critical}
        annotations: {summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has a fault that no fence stops"}
      - alert: GpuHasFencedSms
        expr: cushion_gpu_mapped_sms > 0
        labels: {severity: warning}
        annotations: {summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is safe only under cushion run"}
      - alert: GpuCheckIncomplete
        # The node's verdict is faulty, not incomplete, for as long as another GPU is fenced.
        expr: >-
          max by (instance) (cushion_check_verdict{verdict="incomplete"} == 1
          or cushion_gpu_verdict{verdict="incomplete"} == 1
          or time() - cushion_check_timestamp_seconds > 3 * 3600)
        for: 3h
        labels: {severity: warning}
        annotations: {summary: "The GPUs of {{ $labels.instance }} have not been tested for hours"}
