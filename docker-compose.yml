# docker compose up                     the service on 127.0.0.1:8000, its store and its cache
# docker compose --profile cluster up   also replicas behind a proxy on 127.0.0.1:8080, and Dask
name: graphkin

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *image
  environment:
    - GRAPHKIN_STORE_URL=redis://store:6379
    - GRAPHKIN_CACHE_URL=redis://cache:6379
    - GRAPHKIN_API_KEY
    - GRAPHKIN_READ_KEY
    - GRAPHKIN_ALLOWED_HOSTS
    # Replicas leave an index past this size to Dask's workers, which read its graphs from `store`.
    - GRAPHKIN_INDEX_BYTES
    # Setting GRAPHKIN_BIND spoils this name, so that publishing beyond loopback needs a key.
    - GRAPHKIN_NO_AUTH${GRAPHKIN_BIND:+_WITHDRAWN}=true
  stop_grace_period: 30s
  depends_on:
    store: { condition: service_healthy }
    cache: { condition: service_started }

x-redis: &redis
  image: redis:7.4-alpine
  restart: unless-stopped
  networks: [private]
  healthcheck:
    test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
    interval: 5s
    start_period: 5m

x-dask: &dask
  <<: *image
  profiles: [cluster]
  networks: [private]
  healthcheck: { disable: true }

services:
  graphkin:
    <<: *service
    networks: [public, private]
    ports: ["${GRAPHKIN_BIND:-127.0.0.1}:${GRAPHKIN_PORT:-8000}:8000"]

  store:
    <<: *redis
    command: >-
      redis-server --appendonly yes --appendfsync always --save ""
      --maxmemory ${GRAPHKIN_STORE_MEMORY:-4gb} --maxmemory-policy noeviction
    volumes: ["store:/data"]

  cache:
    <<: *redis
    command: >-
      redis-server --appendonly no --save ""
      --maxmemory ${GRAPHKIN_CACHE_MEMORY:-512mb} --maxmemory-policy allkeys-lru

  proxy:
    profiles: [cluster]
    image: caddy:2-alpine
    restart: unless-stopped
    networks: [public, private]
    ports: ["${GRAPHKIN_BIND:-127.0.0.1}:${GRAPHKIN_PROXY_PORT:-8080}:8000"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro"]
    depends_on:
      replica: { condition: service_healthy }

  replica:
    <<: *service
    profiles: [cluster]
    command: graphkin serve --scheduler tcp://scheduler:8786
    networks: [private]
    deploy: { replicas: 2 }

  scheduler:
    <<: *dask
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    # Otherwise each search opens a connection to every worker.
    environment: [DASK_DISTRIBUTED__SCHEDULER__REUSE_BROADCAST_COMM=True]

  worker:
    <<: *dask
    # Left to itself, Dask would allow a worker of one thread only one core's share of the memory.
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit ${GRAPHKIN_WORKER_MEMORY:-1.0}
      --no-dashboard --dashboard-address 127.0.0.1:0
    deploy:
      replicas: ${GRAPHKIN_DASK_WORKERS:-2}
    depends_on: [scheduler]

networks:
  public:
  # Redis and Dask trust whoever reaches them.
  private: { internal: true }

volumes:
  store:
