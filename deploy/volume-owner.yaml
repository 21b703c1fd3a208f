# Run once, if the Kubernetes training job says that user 10001 cannot write to /shared/recommender:
# many ReadWriteMany volumes belong to root and skip fsGroup. docs/containers.md has the commands.
apiVersion: batch/v1
kind: Job
metadata:
  name: volume-owner
  namespace: nearkin
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: chown
          image: busybox:1.37
          command: [sh, -c, "mkdir -p /shared/recommender && chown 10001:10001 /shared/recommender"]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: shared, mountPath: /shared}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
