# Built from deploy/Dockerfile; none is published. `make deploy` builds, pushes and sets these.
image:
  repository: seamask
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 1 # unless autoscaling is on

gpu:
  enabled: true # one for each pod
  resource: nvidia.com/gpu
runtime: "" # by default tensorrt with a GPU, and openvino without
models: [] # by default all

# Your own repository, written by `seamask export`, in place of the starters.
repository:
  volume: {} # any volume source, such as {persistentVolumeClaim: {claimName: models}}
  subPath: ""

# With none, each new pod builds its own plans. Pods may share a ReadWriteMany claim.
planCache:
  volume: {}

tls:
  secretName: "" # a secret with tls.crt and tls.key; HTTP is then switched off
  mutual: false # admit only clients signed by the secret's ca.crt

# The memory limit includes what is used of sharedMemory. The CPU limit sets the number of step instances.
resources:
  requests: {cpu: 4, memory: 6Gi}
  limits: {cpu: 4, memory: 12Gi}
sharedMemory: 2Gi

startupMinutes: 30 # must outlast the build of every model's plan
preStopSeconds: 15 # for clients to leave before the server stops
maxConnectionAgeSeconds: 60 # clients find new pods when they reconnect
maxUnavailable: 1 # in a node drain
rollingUpdate: {maxSurge: 1, maxUnavailable: 0} # needs a spare GPU; with none, set these to 0 and 1

service:
  type: ClusterIP

# These need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {} # also put on the autoscaler's PrometheusRule

# Also needs serviceMonitor, and prometheus-adapter with its default rules.
autoscaling:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  queueMilliseconds: 50 # a frame's mean wait, over all three steps

runtimeClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
podAnnotations: {}
