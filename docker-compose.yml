# Start:           docker compose up --scale worker=2
# Print the key:   docker compose exec api spectralift key
name: spectralift

x-part: &part
  build: .
  init: true
  restart: unless-stopped
  volumes: [data:/data]
  env_file: [{path: .env, required: false}]
  environment:
    SPECTRALIFT_DATA_DIR: /data
    SPECTRALIFT_HOST: 0.0.0.0
    SPECTRALIFT_REDIS_URL: redis://queue:6379
  depends_on:
    queue: {condition: service_healthy}

services:
  api:
    <<: *part
    command: [spectralift, api]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *part
    command: [spectralift, worker]
    healthcheck: {disable: true}

  queue:
    image: valkey/valkey:9.1.0
    command: [valkey-server, --dir, /data, --appendonly, "yes", --appendfsync, always]
    restart: unless-stopped
    volumes: [queue:/data]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s

volumes:
  data:
  queue:
