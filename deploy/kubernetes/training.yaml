# Each run adds a version, with the live ratings, which the replicas take up if it passes the release
# gate. If it does not, the job fails and the replicas keep their version.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: training
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001  # for a volume that skips this, see ../volume-owner.yaml
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: nearkin
              image: nearkin
              args: [retrain, /shared/recommender, --ratings, $(NEARKIN_RATINGS)]
              envFrom:
                - configMapRef: {name: nearkin}
              env:
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: nearkin, key: postgres-password}
                # Threads for the pod's cores, not for all of the node's.
                - name: NUMBA_NUM_THREADS
                  valueFrom:
                    resourceFieldRef: {resource: limits.cpu}
                - {name: OPENBLAS_NUM_THREADS, value: $(NUMBA_NUM_THREADS)}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: shared, mountPath: /shared}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: tmp, emptyDir: {}}
            - name: shared
              persistentVolumeClaim: {claimName: shared}
