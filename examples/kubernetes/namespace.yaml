apiVersion: v1
kind: Namespace
metadata:
  name: skidway
  labels:
    # The collector mounts directories of the node.
    pod-security.kubernetes.io/enforce: privileged
