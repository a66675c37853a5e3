# An airline's node alone. It publishes no port. See docs/airline.md.
name: fedphm-airline

services:
  node:
    image: fedphm:local
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile}
    user: ${FEDPHM_USER:?set it to $(id -u):$(id -g)}
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    command: node ${NAME:?set it to the name of your node}.toml
    restart: unless-stopped
    volumes: ["${FEDPHM_FOLDER:?set it to the full path of the folder with your config and data}:/work"]
    environment:
      FEDPHM_CACHE: /work/cache
    healthcheck:
      # The node touches this file whenever it has polled the server or tried to.
      test: [CMD-SHELL, "find ${NAME}.node/last-contact -mmin -1 | grep -q ."]
      interval: 5s
      start_period: 2m
