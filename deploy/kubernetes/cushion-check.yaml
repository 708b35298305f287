# Runs `cushion check` under node-problem-detector on each GPU node, and keeps the node condition
# GpuFaulty up to date. Cushion comes from the node's /usr/local, and the fault map stays on the node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cushion-check, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cushion-check}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-problem-detector"}
subjects:
  - {kind: ServiceAccount, name: cushion-check, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cushion-check, namespace: kube-system}
data:
  cushion.json: |
    {
      "plugin": "custom",
      "source": "cushion",
      "pluginConfig": {
        "invoke_interval": "1h",
        "timeout": "5m",
        "max_output_length": 400,
        "enable_message_change_based_condition_update": true
      },
      "conditions": [{"type": "GpuFaulty", "reason": "GpusPassed", "message": "No SM has failed"}],
      "rules": [{
        "type": "permanent",
        "condition": "GpuFaulty",
        "reason": "GpuFailedCheck",
        "path": "/opt/cushion/bin/cushion",
        "args": ["check", "--brief"]
      }]
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cushion-check, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: cushion-check}
  template:
    metadata:
      labels: {app: cushion-check}
    spec:
      serviceAccountName: cushion-check
      runtimeClassName: nvidia
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {operator: Exists}
      containers:
        - name: node-problem-detector
          image: registry.k8s.io/node-problem-detector/node-problem-detector:v0.8.19
          command: [/node-problem-detector, --logtostderr, --config.custom-plugin-monitor=/config/cushion.json]
          # It sees every GPU without being allotted one, as NVIDIA's own monitors do.
          securityContext: {privileged: true}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tool, mountPath: /opt/cushion/bin/cushion, readOnly: true}
            - {name: libraries, mountPath: /opt/cushion/lib/cushion, readOnly: true}
            - {name: state, mountPath: /var/lib/cushion}
      volumes:
        - name: config
          configMap: {name: cushion-check}
        - name: tool
          hostPath: {path: /usr/local/bin/cushion, type: File}
        - name: libraries
          hostPath: {path: /usr/local/lib/cushion, type: Directory}
        - name: state
          hostPath: {path: /var/lib/cushion, type: DirectoryOrCreate}
