# Each run adds a version of both models, with their live changes. The pods take up a version that
# passes the release gate. If one does not, the job fails and its pods keep their version.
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
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            # Many ReadWriteMany volumes belong to root and skip fsGroup.
            - name: folders
              image: nearkin
              command: [nearkin-folders, /shared/classifier, /shared/recommender]
              resources:
                limits: {cpu: 100m, memory: 32Mi}
              securityContext:
                runAsNonRoot: false
                runAsUser: 0
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL], add: [CHOWN, DAC_OVERRIDE]}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          containers:
            - name: recommender
              image: nearkin
              args: [retrain, /shared/recommender, --ratings, $(NEARKIN_RATINGS)]
              envFrom:
                - configMapRef: {name: nearkin}
              env:
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: nearkin, key: postgres-password}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: shared, mountPath: /shared}
                - {name: tmp, mountPath: /tmp, subPath: recommender}
            - name: classifier
              image: nearkin
              args: [retrain, /shared/classifier, --table, $(NEARKIN_TABLE)]
              envFrom:
                - configMapRef: {name: nearkin}
              env:
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: nearkin, key: postgres-password}
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {cpu: "2", memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: shared, mountPath: /shared}
                - {name: tmp, mountPath: /tmp, subPath: classifier}
          volumes:
            - {name: tmp, emptyDir: {}}
            - name: shared
              persistentVolumeClaim: {claimName: shared}
