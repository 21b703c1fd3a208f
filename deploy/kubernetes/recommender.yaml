# Headless, so that the name lists every ready pod and a client spreads its calls over them all.
apiVersion: v1
kind: Service
metadata:
  name: recommender
spec:
  clusterIP: None
  selector: {app: recommender}
  ports:
    - {name: grpc, port: 50052}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recommender
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: recommender}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recommender
spec:
  replicas: 3
  minReadySeconds: 35  # longer than DNS is cached, so that clients always know a running pod
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: recommender}
  template:
    metadata:
      labels: {app: recommender}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: recommender}
      containers:
        - name: nearkin
          image: nearkin
          args: [serve, recommender, /shared/recommender, --listen, "0.0.0.0:50052"]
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
            - {name: grpc, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          startupProbe: {grpc: {port: 50052}, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {grpc: {port: 50052}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50052}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          volumeMounts:
            - {name: shared, mountPath: /shared, readOnly: true}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
