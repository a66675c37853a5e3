# A whole federation on one machine. See docs/compose.md.
#
#     docker compose up
#     NODES=8 STRATEGY=fedavg ROUNDS=30 docker compose up

x-data: &data
  type: bind
  source: ${FEDPHM_DATA:-./deploy}
  # This keeps the file's name, which tells its format. The prefix is for `..` to climb.
  target: /data/_/_/_/_/_/_/_/_/${FEDPHM_DATA:-unused}
  read_only: true
  bind: {create_host_path: false}

x-container: &container
  image: fedphm:local
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Gives the unprivileged server a folder under ./runs, in the group of the folder's owner.
  folder:
    image: fedphm:local
    pull_policy: build
    build: {context: ., dockerfile: deploy/Dockerfile}
    user: root
    network_mode: none
    entrypoint: [sh, -c, 'install -d -m 2775 -o fedphm -g "$$(stat -c %g /runs)" /runs/compose']
    volumes: ["./runs:/runs"]

  server:
    <<: *container
    command: compose-server /invitations runs/compose ${OPTIONS:-}
    depends_on:
      folder: {condition: service_completed_successfully}
    environment:
      FEDPHM_DATA: ${FEDPHM_DATA:+/data/_/_/_/_/_/_/_/_/${FEDPHM_DATA}}
      FEDPHM_OFFLINE: ${FEDPHM_OFFLINE:-}
      FEDPHM_LOG_FORMAT: ${LOG_FORMAT:-}
      FEDPHM_SUBSET: ${SUBSET:-}
      FEDPHM_TASK: ${TASK:-}
      FEDPHM_MODEL: ${MODEL:-}
      FEDPHM_NODES: ${NODES:-4}
      FEDPHM_PARTITION: ${PARTITION:-}
      FEDPHM_STRATEGY: ${STRATEGY:-}
      FEDPHM_MU: ${MU:-}
      FEDPHM_ROUNDS: ${ROUNDS:-}
      FEDPHM_LOCAL_EPOCHS: ${LOCAL_EPOCHS:-}
      FEDPHM_BATCH_SIZE: ${BATCH_SIZE:-}
      FEDPHM_LR: ${LR:-}
      FEDPHM_SEED: ${SEED:-}
      FEDPHM_SECURE_AGGREGATION: ${SECURE_AGGREGATION:-}
      FEDPHM_WAIT: ${WAIT:-120}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-9093}:9093"]
    volumes: [*data, "./runs:/work/runs", "cache:/cache", "invitations:/invitations"]
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:9093'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
      interval: 2s
      timeout: 10s
      start_period: 25m  # the first start may download the data

  client:
    <<: *container
    command: compose-client /invitations
    deploy:
      replicas: ${NODES:-4}
    depends_on:
      server: {condition: service_healthy}
    environment:
      FEDPHM_LOG_FORMAT: ${LOG_FORMAT:-}
      FEDPHM_CACHE: /tmp/cache
    volumes: [*data, "cache:/cache:ro", "invitations:/invitations"]

volumes:
  cache:
  invitations:
