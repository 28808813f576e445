{{- if .Values.headroom.publish }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "verbena.headroomName" . }}
  labels:
    {{- include "verbena.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "verbena.headroomName" . }}
  labels:
    {{- include "verbena.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "verbena.headroomName" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "verbena.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
