apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - ../crd
  - rbac.yaml
  - rbac-people.yaml
  - daemonset.yaml
  - policy.yaml # needs Kubernetes 1.30; remove this line on 1.28 and 1.29
  # - grant-copy-volumes.yaml # for lastCopy: copy
  # - grant-stop-workloads.yaml # for lastCopy: allow and --accept-redundancy-loss
  # - grant-create-pods.yaml # to make a pod without a controller again
# The name gets a hash of the content, so a change restarts the agents.
configMapGenerator:
  - name: zedkube
    files: [zedkube.yaml=config.yaml]
images:
  # No image is published: build one with `make image`, and name your registry here.
  - {name: zedkube, newName: localhost/zedkube, newTag: latest}
