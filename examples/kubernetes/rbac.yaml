# What the collector's kubernetes rule needs. It asks only for its own node's pods,
# but a role cannot be limited to one node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: collector
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skidway-collector
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skidway-collector
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skidway-collector }
subjects:
  - { kind: ServiceAccount, name: collector, namespace: skidway }
