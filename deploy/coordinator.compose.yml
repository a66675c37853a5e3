# The coordinator alone. See docs/operator.md.
name: fedphm-coordinator

services:
  server:
    image: fedphm:local
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile}
    user: ${FEDPHM_USER:?set it to $(id -u):$(id -g)}
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # A restart goes on where the run stopped.
    command: server coordinator --out runs/${RUN:-first} --start-or-resume --dashboard 0.0.0.0:9093 ${OPTIONS:-}
    restart: ${RESTART:-on-failure:3}
    ports:
      - ${PORT:-9092}:${PORT:-9092}
      - 127.0.0.1:${DASHBOARD_PORT:-9093}:9093
    volumes: ["${FEDPHM_FOLDER:?set it to the full path of a folder for keys and runs}:/work"]
    environment:
      FEDPHM_CACHE: /work/cache
      FEDPHM_EVERY: ${EVERY:-}
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:9093'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
      interval: 5s
      timeout: 10s
      start_period: 2m
