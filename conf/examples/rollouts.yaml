rollouts:
  # Rolls by itself, and evicts only the pods that use the GPU.
  - namespace: gpu
    daemonSet: driver
    podSelector: uses-gpu=true
    maxParallel: 1
  # Waits for `zedkube rollout` or the annotation zedkube.io/request=rollout.
  # Pods stay; VMs still leave first.
  - namespace: storage
    daemonSet: node-plugin
    automatic: false
    drain: false
