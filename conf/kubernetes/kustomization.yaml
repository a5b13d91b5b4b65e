apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources: [../crd, rbac.yaml, rbac-people.yaml, daemonset.yaml]
# The name gets a hash of the content, so a change restarts the agents.
configMapGenerator:
  - name: zedkube
    files: [zedkube.yaml=config.yaml]
images:
  # No image is published: build one with `make image`, and name your registry here.
  - {name: zedkube, newName: localhost/zedkube, newTag: latest}
