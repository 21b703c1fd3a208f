# One instance, with no backups. For databases of your own, drop this file and set NEARKIN_STORE
# and NEARKIN_CLASSIFIER_STORE.
apiVersion: v1
kind: ConfigMap
metadata:
  name: postgres-first-start
data:
  examples.sql: CREATE DATABASE examples;
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  clusterIP: None
  selector: {app: postgres}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 70  # the image's "postgres"
        runAsGroup: 70
        fsGroup: 70
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17-alpine
          env:
            - {name: POSTGRES_USER, value: nearkin}
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: nearkin, key: postgres-password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, nearkin]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ratings, mountPath: /var/lib/postgresql/data}
            - {name: first-start, mountPath: /docker-entrypoint-initdb.d}
      volumes:
        - name: first-start
          configMap: {name: postgres-first-start}
  volumeClaimTemplates:
    - metadata:
        name: ratings
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
