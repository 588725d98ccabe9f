# `docker compose up` runs the demo. cluster.yaml adds your own cluster: see docs/deploy.md.
# Nothing here has real authentication, so every port is bound to loopback.
name: taskwire-demo

x-service: &service
  image: ${TASKWIRE_IMAGE:-taskwire:dev}
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    nats: {condition: service_healthy}
  healthcheck:
    test: [CMD, taskwire, ready]
    interval: 10s
    timeout: 10s
    start_period: 2m

x-settings: &settings
  TASKWIRE_NATS_URL: nats://nats:4222
  TASKWIRE_LISTEN: ":8470"

services:
  nats:
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/nats/taskwire.conf]
    restart: unless-stopped
    environment:
      GOMEMLIMIT: 400MiB
    configs:
      - {source: nats, target: /etc/nats/taskwire.conf}
    volumes: ["nats:/data"]
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: taskwire
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-taskwire}
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:${POSTGRES_PORT:-15432}:5432"]
    healthcheck:
      # Check over TCP. The image first runs a temporary server for initialization, which has only a unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, taskwire]
      interval: 5s
      start_period: 2m

  watcher:
    <<: *service
    build: # This builds the image that all three services use.
      context: ../..
      args: [VERSION]
    command: [watcher]
    environment:
      <<: *settings
      TASKWIRE_DEMO: "true"
      TASKWIRE_CLUSTER: demo

  archiver:
    <<: *service
    # The archiver answers to the name "archiver", localhost and IP addresses. It refuses other names, so that
    # a web page cannot reach it through DNS rebinding.
    command: [archiver, --api-allow-anonymous, --api-hosts=archiver]
    environment:
      <<: *settings
      TASKWIRE_DEMO: "true"
      TASKWIRE_DATABASE_URL: postgres://taskwire@postgres/taskwire
      PGPASSWORD: ${POSTGRES_PASSWORD:-taskwire}
    depends_on:
      nats: {condition: service_healthy}
      postgres: {condition: service_healthy}
    ports: ["127.0.0.1:${TASKWIRE_PORT:-8470}:8470"]

  notifier:
    <<: *service
    command: [notifier]
    environment:
      <<: *settings
      TASKWIRE_WEB_URL: http://127.0.0.1:${TASKWIRE_PORT:-8470}
      TASKWIRE_WEBHOOK_URL: ${TASKWIRE_WEBHOOK_URL:-}
      # Short grace periods make the demo's alerts open while someone is still looking.
      TASKWIRE_SCHEDULING_GRACE: 10s
      TASKWIRE_STUCK_GRACE: 10s

configs:
  nats:
    content: |
      http: 127.0.0.1:8222
      jetstream {
        store_dir: /data
        max_file_store: 20GB
        sync_interval: always
      }

volumes:
  nats:
  postgres:
