# It holds no token: each caller's own is passed on to the servers.
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app: gateway}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: nearkin
          image: nearkin
          args: [gateway, --listen, "0.0.0.0:8080", --allow-remote]
          env:
            - {name: NEARKIN_CLASSIFIER, value: "classifier:50051"}
            - {name: NEARKIN_RECOMMENDER, value: "recommender:50052"}
            - name: NEARKIN_ALLOWED_HOSTS  # add your ingress's name
              value: gateway gateway.nearkin gateway.nearkin.svc.cluster.local
            - {name: NEARKIN_GATEWAY_METRICS, value: "0.0.0.0:9090"}
            - {name: NEARKIN_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          # With /readyz, an outage of one service would take the other off the air too.
          readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, timeoutSeconds: 5}
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # until the Service has stopped sending to this pod
          resources:
            requests: {cpu: 250m, memory: 768Mi}
            limits: {cpu: "1", memory: 768Mi}
