# The agent on every node. Set the image, then: kubectl apply -f verbena.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: verbena
  labels:
    # Host namespaces and host paths are outside the baseline policy.
    pod-security.kubernetes.io/enforce: privileged
---
# It has no rights, unless headroom-rbac.yaml is applied too.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: verbena
  namespace: verbena
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: verbena
  namespace: verbena
data:
  verbena.toml: |
    [agent]
    listen = "0.0.0.0:9742"
    # Without a token only /metrics and /healthz answer. `verbena fleet` needs one: make the Secret
    # verbena-token, with the key "token", and uncomment this.
    # token_file = "/etc/verbena-token/token"

    [headroom.kubernetes]
    # Publishes headroom as extended resources of the Node. It needs headroom-rbac.yaml.
    enabled = false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: verbena
  namespace: verbena
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: verbena
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: verbena
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9742"
    spec:
      serviceAccountName: verbena
      # The kernel names owners only within the reader's pid namespace, and shows netdevs only within
      # its network namespace.
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      terminationGracePeriodSeconds: 10
      containers:
        - name: agent
          image: registry.example/verbena:0.1.0
          args:
            - agent
            - --config=/etc/verbena/verbena.toml
            - --host-root=/host
            - --state-dir=/var/lib/verbena
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9742
          # A sick NIC must neither restart the agent nor hide it from Prometheus.
          livenessProbe:
            tcpSocket:
              port: metrics
            periodSeconds: 30
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            # The kubelet makes the state folder for root.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # /proc/kallsyms, which is saved for crash dumps, shows addresses only with this.
              add: [SYSLOG]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: settings, mountPath: /etc/verbena, readOnly: true}
            - {name: token, mountPath: /etc/verbena-token, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: os-release, mountPath: /host/etc/os-release, readOnly: true}
            - {name: state, mountPath: /var/lib/verbena}
      volumes:
        - {name: settings, configMap: {name: verbena}}
        - {name: token, secret: {secretName: verbena-token, optional: true, defaultMode: 0400}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: os-release, hostPath: {path: /etc/os-release, type: File}}
        - {name: state, hostPath: {path: /var/lib/verbena, type: DirectoryOrCreate}}
