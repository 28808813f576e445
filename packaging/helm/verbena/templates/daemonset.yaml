{{- $kubernetes := .Capabilities.KubeVersion.Version }}
{{- $entersNamespaces := and .Values.access.podNamespaces (not .Values.access.verbs) }}
{{- $annotations := dict "checksum/settings" (include (print .Template.BasePath "/configmap.yaml") . | sha256sum) }}
{{- if not .Values.token.existingSecret }}
{{- $_ := set $annotations "checksum/token" (include "verbena.token" . | sha256sum) }}
{{- end }}
{{- if not .Values.podMonitor.enabled }}
{{- $_ := set $annotations "prometheus.io/scrape" "true" }}
{{- $_ := set $annotations "prometheus.io/port" (toString (int .Values.port)) }}
{{- end }}
{{- if and $entersNamespaces (semverCompare "<1.30.0-0" $kubernetes) }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/agent" "unconfined" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "verbena.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "verbena.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- merge (include "verbena.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "verbena.name" . }}
      automountServiceAccountToken: {{ .Values.headroom.publish }}
      # The kernel names owners only within the reader's pid namespace, and shows netdevs only within its
      # network namespace.
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      terminationGracePeriodSeconds: 10
      {{- range $name := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $name }}
      {{ $name }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent]
          env:
            # So a command that `kubectl exec` starts has the agent's settings too.
            - name: VERBENA_CONFIG
              value: /etc/verbena/verbena.toml
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: {{ int .Values.port }}
          # A sick NIC must neither restart the agent nor hide it from Prometheus, so these only connect.
          # Waiting for the first stops a rollout whose settings the agent refuses.
          startupProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 30
          resources: {{ toJson .Values.resources }}
          securityContext:
            # The kubelet makes the state folder for root.
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if .Values.access.verbs }}
            privileged: true
            {{- else }}
            # Kubernetes refuses false together with SYS_ADMIN.
            allowPrivilegeEscalation: {{ $entersNamespaces }}
            capabilities:
              drop: [ALL]
              # /proc/kallsyms, which is saved for crash dumps, shows addresses only with SYSLOG.
              add: [SYSLOG{{ if .Values.access.cables }}, NET_ADMIN, NET_RAW{{ end }}{{ if $entersNamespaces }}, SYS_ADMIN, SYS_PTRACE{{ end }}]
            seccompProfile: {type: RuntimeDefault}
            {{- if and $entersNamespaces (semverCompare ">=1.30.0-0" $kubernetes) }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
            {{- end }}
          volumeMounts:
            - {name: settings, mountPath: /etc/verbena, readOnly: true}
            - {name: token, mountPath: /etc/verbena-token, readOnly: true}
            - name: sys
              mountPath: /host/sys
              readOnly: true
              {{- if semverCompare ">=1.31.0-0" $kubernetes }}
              recursiveReadOnly: IfPossible
              {{- end }}
            # Older runtimes leave the mounts below a read-only one writable.
            - {name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: os-release, mountPath: /host/etc/os-release, readOnly: true}
            # Only links, whose targets name the pods. The logs that they lead to are not mounted.
            - {name: log-links, mountPath: /host/var/log/containers, readOnly: true}
            - {name: state, mountPath: /var/lib/verbena}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: {{ include "verbena.name" . }}
        - name: token
          secret:
            secretName: {{ include "verbena.secretName" . | quote }}
            items: [{key: {{ .Values.token.key | quote }}, path: token}]
            defaultMode: 256  # 0400
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: os-release, hostPath: {path: /etc/os-release, type: File}}
        - {name: log-links, hostPath: {path: /var/log/containers, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: {{ .Values.stateDir | quote }}, type: DirectoryOrCreate}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
