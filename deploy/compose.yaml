# With a GPU:    docker compose --file deploy/compose.yaml up --build
# Without one:   docker compose --file deploy/compose.yaml up --build cpu
name: seamask

x-server: &server
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  image: seamask:0.1.0
  init: true
  restart: unless-stopped
  shm_size: 2gb # Docker's 64 MB breaks the Python steps
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ports:
    - ${SEAMASK_HOST:-127.0.0.1}:8000:8000
    - ${SEAMASK_HOST:-127.0.0.1}:8001:8001
    - ${SEAMASK_HOST:-127.0.0.1}:8002:8002

services:
  gpu:
    <<: *server
    command: [--runtime, tensorrt]
    volumes:
      - plans:/var/cache/seamask
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  cpu:
    <<: *server
    profiles: [cpu]
    command: [--runtime, openvino]

volumes:
  plans:
