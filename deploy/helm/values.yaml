# What to install: coordinator, or node. See docs/kubernetes.md.
role: coordinator

image:
  # Build deploy/Dockerfile, and push it where your cluster can pull it.
  repository: fedphm
  # The default is the chart's appVersion. A coordinator and its nodes need the same release.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The volume for keys, runs and models. It outlives `helm uninstall`.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

coordinator:
  # The names or addresses at which the nodes reach it, on port 9092. Invitations give the first.
  hosts: []
  every: 30d
  # Run options by their flags' names, such as {rounds: 30, secure-aggregation: false}.
  options: {}
  service:
    type: LoadBalancer
    annotations: {}
  # The page has no login. Unless this is true, only `kubectl port-forward` reaches it.
  exposeDashboard: false
  resources:
    requests: {cpu: 250m, memory: 1Gi}

node:
  # A Secret with the keys node.toml (the invitation) and token (for the fleet page).
  secret: ""
  data:
    # A claim that holds your data. It is mounted read-only at /data.
    existingClaim: ""
    # Such as /data/engines.csv. Leave it empty if node.toml has a path under [data].
    path: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
  fleetPage:
    enabled: true
    resources:
      requests: {cpu: 250m, memory: 2Gi}

networkPolicy:
  enabled: false
  # Who may reach a coordinator's port for nodes, as NetworkPolicy peers. Empty: anyone.
  nodesFrom: []
  # Who may reach the fleet page or an exposed dashboard. Empty: the pods of this namespace.
  pageFrom: []
  # The TCP ports that a node may dial, besides DNS. Add your proxy's and your database's.
  nodeDials: [9092]

logFormat: json
# Further variables for every container, such as HTTPS_PROXY.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
