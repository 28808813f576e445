apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "verbena.metadata" . | nindent 2 }}
