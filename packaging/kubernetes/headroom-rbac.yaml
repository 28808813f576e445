# Lets the agent publish headroom on its Node. Apply it only with [headroom.kubernetes] enabled.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: verbena-headroom
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: verbena-headroom
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: verbena-headroom
subjects:
  - kind: ServiceAccount
    name: verbena
    namespace: verbena
