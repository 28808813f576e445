{{- if not .Values.token.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "verbena.secretName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "verbena.labels" . | nindent 4 }}
data:
  {{ .Values.token.key | quote }}: {{ include "verbena.token" . | quote }}
{{- end }}
