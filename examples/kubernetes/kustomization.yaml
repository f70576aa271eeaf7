# Collectors on every node, two brokers, and indexers. No image is published:
# build the Dockerfile, push it, and name it below.
#
#   kubectl apply -k examples/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: skidway
resources:
  - namespace.yaml
  - rbac.yaml
  - topology.yaml
  - brokers.yaml
  - collector.yaml
  - indexer.yaml
images:
  - name: skidway
    newName: registry.example.com/skidway
    newTag: dev
