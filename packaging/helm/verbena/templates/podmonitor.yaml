{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "verbena.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "verbena.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        # The rules look for this job, and the dashboard shows nodes by their instance.
        - {action: replace, targetLabel: job, replacement: verbena}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # The agent's own namespace and pod would displace those of jobs, and change at each rollout.
        - {action: labeldrop, regex: namespace|pod|container}
{{- end }}
