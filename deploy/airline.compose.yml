# An airline's node, and its fleet page on this machine's loopback. See docs/airline.md.
name: fedphm-airline

x-environment: &environment
  FEDPHM_CACHE: /work/cache
  FEDPHM_DB_PASSWORD:

x-container: &container
  image: fedphm:local
  user: ${FEDPHM_USER:?set it to $(id -u):$(id -g)}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  volumes: ["${FEDPHM_FOLDER:?set it to the full path of the folder with your config and data}:/work"]

services:
  node:
    <<: *container
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: node ${NAME:?set it to the name of your node}.toml
    environment:
      <<: *environment
      HTTPS_PROXY: ${HTTPS_PROXY:-${https_proxy:-}}
      ALL_PROXY: ${ALL_PROXY:-${all_proxy:-}}
      NO_PROXY: ${NO_PROXY:-${no_proxy:-}}
    healthcheck:
      # The node touches this file whenever it has polled the server or tried to.
      test: [CMD-SHELL, "find ${NAME}.node/last-contact -mmin -1 | grep -q ."]
      interval: 5s
      start_period: 2m

  fleet:
    <<: *container
    pull_policy: never
    depends_on: [node]  # which builds the image
    command: serve ${NAME}.toml --bind 0.0.0.0:8090
    ports: ["127.0.0.1:${FLEET_PORT:-8090}:8090"]
    environment:
      <<: *environment
      FEDPHM_TOKEN:  # random unless set; `docker compose logs fleet` shows the link
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8090'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
      interval: 10s
      timeout: 10s
      start_period: 2m
