# A pod on $NODE that ignores SIGTERM, under a budget that allows no eviction.
apiVersion: apps/v1
kind: Deployment
metadata: {name: stubborn-$NODE}
spec:
  selector: {matchLabels: {app: stubborn-$NODE}}
  template:
    metadata: {labels: {app: stubborn-$NODE}}
    spec:
      nodeSelector: {kubernetes.io/hostname: $NODE}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: $GRACE
      containers:
        - {name: stubborn, image: "localhost/busybox:latest", imagePullPolicy: Never, command: [/bin/busybox, sleep, 999d]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: stubborn-$NODE}
spec:
  maxUnavailable: 0
  selector: {matchLabels: {app: stubborn-$NODE}}
