# make dist, and then: docker compose -f deploy/compose.yaml up --build --detach
# The admin's token and password: docker compose -f deploy/compose.yaml cp service:/data/credentials.json - | tar -xOf -
name: rmq

x-daemon: &daemon
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 1m

services:
  secrets:
    image: alpine:3.22
    command: [sh, /secrets.sh, /secrets]
    network_mode: none
    volumes:
      - ./secrets.sh:/secrets.sh:ro
      - postgres-secrets:/secrets/postgres
      - rabbitmq-secrets:/secrets/rabbitmq
      - service-secrets:/secrets/service
      - schedule-secrets:/secrets/schedule

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: rmq
      POSTGRES_DB: rmq
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - postgres-secrets:/secrets:ro
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image first sets the database up on a socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rmq]
      interval: 2s
      start_period: 1m
    depends_on:
      secrets: {condition: service_completed_successfully}

  rabbitmq:
    image: rabbitmq:4.2
    hostname: rabbitmq # the node finds its data by this name
    restart: unless-stopped
    environment:
      RABBITMQ_CONFIG_FILE: /secrets/rabbitmq.conf
    ports: ["127.0.0.1:5672:5672"]
    volumes:
      - rabbitmq-secrets:/secrets:ro
      - rabbitmq-data:/var/lib/rabbitmq
    depends_on:
      secrets: {condition: service_completed_successfully}

  service:
    <<: *daemon
    build: {context: .., dockerfile: deploy/Dockerfile, target: rmq-service}
    environment:
      RMQ_DB_FILE: /secrets/db
      RMQ_AMQP_FILE: /secrets/amqp
      RMQ_SCHEDULER_TOKEN_FILE: /secrets/scheduler-token
    ports: ["127.0.0.1:20881:20881"]
    volumes:
      - service-secrets:/secrets:ro
      - service-data:/data
    depends_on:
      postgres: {condition: service_healthy}
      rabbitmq: {condition: service_started} # messages are accepted while the broker is down

  schedule:
    <<: *daemon
    build: {context: .., dockerfile: deploy/Dockerfile, target: rmq-schedule}
    environment:
      RMQ_SERVICE: service:20881
      RMQ_TOKEN_FILE: /secrets/token
    volumes:
      - schedule-secrets:/secrets:ro
    depends_on:
      service: {condition: service_healthy}

  cms:
    <<: *daemon
    build: {context: .., dockerfile: deploy/Dockerfile, target: rmq-cms}
    environment:
      RMQ_SERVICE: service:20881
    ports: ["127.0.0.1:10081:10081"]
    depends_on:
      service: {condition: service_healthy}

volumes:
  postgres-data:
  rabbitmq-data:
  service-data:
  postgres-secrets:
  rabbitmq-secrets:
  service-secrets:
  schedule-secrets:
