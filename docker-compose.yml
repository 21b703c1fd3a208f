# docker compose up                          both servers and the gateway
# docker compose run --rm client recommend 9
# docker compose up balancer                 two recommenders on PostgreSQL, behind nginx
#
# The variables come from the shell or from .env; docs/containers.md lists them.

name: nearkin

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nearkin: &nearkin
  <<: *confined
  build: .
  init: true
  group_add: ["${DATA_GROUP:-10001}"]  # reads what the host shares with that group

x-server: &server
  <<: *nearkin
  restart: unless-stopped
  stop_grace_period: 30s

x-access: &access
  NEARKIN_TOKEN: ${NEARKIN_TOKEN:-}
  NEARKIN_READ_TOKEN: ${NEARKIN_READ_TOKEN:-}
  NEARKIN_PUBLIC_TOKEN: ${NEARKIN_PUBLIC_TOKEN:-}
  # Counts only while there is no token. Remove it before publishing a port beyond 127.0.0.1.
  NEARKIN_ALLOW_UNAUTHENTICATED: "true"

x-addresses: &addresses
  NEARKIN_CLASSIFIER: classifier:50051
  NEARKIN_RECOMMENDER: recommender:50052

x-shared-store: &shared-store
  NEARKIN_STORE: postgresql://nearkin@postgres/nearkin
  PGPASSWORD: ${POSTGRES_PASSWORD:-}

x-data: &data
  type: bind
  source: ${NEARKIN_DATA:-./deploy/data}
  target: /data
  read_only: true

x-training: &training
  environment: *shared-store
  working_dir: /data
  volumes: ["models:/var/lib/nearkin", *data]
  depends_on:
    postgres: {condition: service_healthy}

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 1h  # a first start trains the model

services:
  classifier:
    <<: *server
    command: [serve, classifier, --listen, "0.0.0.0:50051"]
    environment:
      <<: *access
      NEARKIN_TABLE: ${NEARKIN_TABLE:-iris}
    working_dir: /data
    volumes: ["models:/var/lib/nearkin", *data]
    ports: ["127.0.0.1:50051:50051"]
    healthcheck:
      <<: *health
      test: [CMD, nearkin-health, "127.0.0.1:50051"]

  recommender:
    <<: *server
    command: [serve, recommender, --listen, "0.0.0.0:50052"]
    environment:
      <<: *access
      NEARKIN_RATINGS: ${NEARKIN_RATINGS:-movielens}
    working_dir: /data
    volumes: ["models:/var/lib/nearkin", *data]
    ports: ["127.0.0.1:50052:50052"]
    healthcheck: &recommender-health
      <<: *health
      test: [CMD, nearkin-health, "127.0.0.1:50052"]

  # `up` runs it once, to show what is being served.
  client:
    <<: *nearkin
    command: [status]
    environment:
      <<: *addresses
      NEARKIN_TOKEN: ${NEARKIN_TOKEN:-${NEARKIN_READ_TOKEN:-${NEARKIN_PUBLIC_TOKEN:-}}}
    working_dir: /data
    volumes: ["models:/var/lib/nearkin", *data]
    depends_on:
      classifier: {condition: service_healthy}
      recommender: {condition: service_healthy}

  gateway:
    <<: *server
    command: [gateway, --listen, "0.0.0.0:8080", --allow-remote, --allow-host, gateway]
    environment: *addresses
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test:  # urlopen would go through http_proxy
        - CMD
        - python3
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8080/healthz')
    depends_on:
      client: {condition: service_completed_successfully}

  postgres:
    <<: *confined
    profiles: [replicas, training]
    image: postgres:17-alpine
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: nearkin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}  # it refuses to start without one
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes: ["ratings:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nearkin]
      interval: 5s
      start_period: 1m

  # Trains at its start and then daily, with the live ratings. The replicas take up each version
  # that passes the release gate.
  retrainer:
    <<: [*training, *server]
    profiles: [replicas]
    command:
      - retrain
      - /var/lib/nearkin/shared
      - --ratings=${NEARKIN_RATINGS:-movielens}
      - --every=${RETRAIN_EVERY:-24h}
    healthcheck:  # there is a version to serve
      <<: *health
      test: [CMD, grep, -q, '"current": "v', /var/lib/nearkin/shared/nearkin.json]

  # `docker compose run --rm trainer` does the same once.
  trainer:
    <<: [*training, *nearkin]
    profiles: [training]
    command: [retrain, /var/lib/nearkin/shared, "--ratings=${NEARKIN_RATINGS:-movielens}"]

  replica:
    <<: *server
    profiles: [replicas]
    deploy: {replicas: 2}
    command: [serve, recommender, /var/lib/nearkin/shared, --listen, "0.0.0.0:50052"]
    environment:
      <<: [*access, *shared-store]
    volumes: ["models:/var/lib/nearkin:ro"]
    healthcheck: *recommender-health
    depends_on:
      retrainer: {condition: service_healthy}

  balancer:
    <<: *confined
    profiles: [replicas]
    image: nginx:1.28-alpine
    user: nginx
    restart: unless-stopped
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["127.0.0.1:50053:50052"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "50052"]
      interval: 10s
    depends_on:
      replica: {condition: service_healthy}

volumes:
  models:  # and the single servers' live changes
  ratings:  # the replicas'
