image:
  # The name that the image has in its archive. Give your registry's if you push it there.
  repository: localhost/verbena
  tag: ""  # the default is the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# On the node's own addresses.
port: 9742

# The token that `verbena fleet` and the /api routes need. The chart makes one and keeps it across upgrades.
# Tools that only render the chart, such as Argo CD, cannot see the old one: name a Secret for them.
token:
  existingSecret: ""
  key: token

# The tables of verbena.toml. A change restarts the agents.
#   settings:
#     source: {exclude: [mlx5_8]}
#     agent: {expect: inventory.json}
#     notify: {alertmanager: ["http://alertmanager.monitoring:9093"]}
settings: {}
# Files beside verbena.toml, by name.
files: {}

# The node's folder for history and alarms.
stateDir: /var/lib/verbena

access:
  # Read the modules of Ethernet ports, and hear their switches' LLDP. It adds CAP_NET_ADMIN and CAP_NET_RAW.
  cables: true
  # Read the devices that have moved into pods' network namespaces, which are otherwise counted as unseen.
  # It adds CAP_SYS_ADMIN and CAP_SYS_PTRACE and lifts AppArmor, which amounts to root on the node.
  podNamespaces: false
  # Open /dev/infiniband, for the limits and MTUs that only verbs reports and the far ends of InfiniBand ports,
  # and read the kernel's log. It makes the container privileged. Asking for an RDMA device plugin's resource
  # under `resources` opens the devices without that.
  verbs: false

headroom:
  # Publish headroom as extended resources of each Node.
  publish: false
  # Let each agent change only those resources, and only on its own Node. It needs Kubernetes 1.30.
  ownNodeOnly: true

# These two need the Prometheus Operator, which often selects them by a label.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi

nodeSelector:
  kubernetes.io/os: linux
# GPU nodes are tainted, and so are sick ones, where the agent matters most.
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
maxUnavailable: 10%

extraVolumes: []
extraVolumeMounts: []
