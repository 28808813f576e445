{{- if and .Values.headroom.publish .Values.headroom.ownNodeOnly }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "headroom.ownNodeOnly needs Kubernetes 1.30; with false, each agent may change the status and labels of any Node" }}
{{- end }}
{{- $prefix := dig "headroom" "kubernetes" "prefix" "headroom.verbena" .Values.settings }}
# A role cannot name "this pod's Node", and the right to patch a Node's status covers its labels too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "verbena.headroomName" . }}
  labels:
    {{- include "verbena.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "verbena.name" . }}"
  variables:
    - name: prefix
      expression: {{ printf "%s/" $prefix | toJson | quote }}
    # The maps in which the agent has keys, each as it was and as it is to be.
    - name: maps
      expression: >-
        [[dyn(oldObject.metadata.?annotations.orValue({})), dyn(object.metadata.?annotations.orValue({}))],
         [dyn(oldObject.status.?capacity.orValue({})), dyn(object.status.?capacity.orValue({}))],
         [dyn(oldObject.status.?allocatable.orValue({})), dyn(object.status.?allocatable.orValue({}))]]
  validations:
    - expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
      message: an agent may change only the Node that it runs on
    - expression: >-
        variables.maps.all(pair, pair.all(side, side.all(key, key.startsWith(variables.prefix) ||
          (key in pair[0] && key in pair[1] && pair[0][key] == pair[1][key]))))
      message: an agent may change only the resources and annotations under its prefix
    - expression: >-
        [object, oldObject].all(node,
          dyn(node.metadata).all(key, key in ["annotations", "managedFields"] ||
            dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key]) &&
          dyn(node.status).all(key, key in ["capacity", "allocatable"] ||
            dyn(object.status)[?key] == dyn(oldObject.status)[?key]))
      message: an agent may change only resources and annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "verbena.headroomName" . }}
  labels:
    {{- include "verbena.labels" . | nindent 4 }}
spec:
  policyName: {{ include "verbena.headroomName" . }}
  validationActions: [Deny]
{{- end }}
