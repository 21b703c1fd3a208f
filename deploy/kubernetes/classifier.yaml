# The pods serve the folder that the training job writes, and share live examples in PostgreSQL.
apiVersion: v1
kind: Service
metadata:
  name: classifier
spec:
  clusterIP: None
  selector: {app: classifier}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: classifier
spec:
  replicas: 2
  minReadySeconds: 35  # longer than DNS is cached
  selector:
    matchLabels: {app: classifier}
  template:
    metadata:
      labels: {app: classifier}
    spec:
      containers:
        - name: nearkin
          image: nearkin
          args: [serve, classifier, /shared/classifier, --listen, "0.0.0.0:50051"]
          envFrom:
            - configMapRef: {name: nearkin}
          env:
            - name: NEARKIN_TOKEN
              valueFrom:
                secretKeyRef: {name: nearkin, key: token}
            - name: NEARKIN_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: nearkin, key: read-token, optional: true}
            - name: NEARKIN_PUBLIC_TOKEN
              valueFrom:
                secretKeyRef: {name: nearkin, key: public-token, optional: true}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: nearkin, key: postgres-password}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          startupProbe: {grpc: {port: 50051}, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          volumeMounts:
            - {name: shared, mountPath: /shared, readOnly: true}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
