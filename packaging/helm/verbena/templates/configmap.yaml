apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "verbena.metadata" . | nindent 2 }}
data:
  verbena.toml: |
    {{- include "verbena.settings" . | trim | nindent 4 }}
  {{- with .Values.files }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
