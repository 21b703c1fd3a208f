apiVersion: v1
kind: Namespace
metadata:
  name: nearkin
  labels:
    # Only the training job's first step, which hands folders to our user, is not `restricted`.
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/warn: restricted
