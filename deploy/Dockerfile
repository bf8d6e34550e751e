# The images hold the binaries of `make dist`, the public certificate authorities and an empty data folder.
# `make images` builds them all. For one: docker build -f deploy/Dockerfile --target rmq-service -t rmq-service .
# The targets are rmq-service, rmq-schedule, rmq-cms and, by default, rmq: all three in one process.

FROM scratch AS dist
ARG TARGETARCH
COPY dist/linux_${TARGETARCH} /bin
WORKDIR /folders/data

FROM scratch AS base
COPY --from=dist --chown=10001:10001 --chmod=700 /folders/ /
COPY dist/ca-certificates.crt /etc/ssl/certs/
ENV PATH=/usr/local/bin
USER 10001:10001
WORKDIR /data

FROM base AS rmq-service
COPY --from=dist /bin/rmq-service /bin/rmq /usr/local/bin/
ENV RMQ_DATA=/data RMQ_RPC_ADDR=:20881 RMQ_OPS_ADDR=:20882
EXPOSE 20881 20882
HEALTHCHECK --interval=5s --start-period=1m CMD ["rmq-service", "--check-ready"]
ENTRYPOINT ["rmq-service"]

FROM base AS rmq-schedule
COPY --from=dist /bin/rmq-schedule /usr/local/bin/
ENV RMQ_OPS_ADDR=:20883
EXPOSE 20883
HEALTHCHECK --interval=5s --start-period=1m CMD ["rmq-schedule", "--check-ready"]
ENTRYPOINT ["rmq-schedule"]

FROM base AS rmq-cms
COPY --from=dist /bin/rmq-cms /usr/local/bin/
ENV RMQ_HTTP_ADDR=:10081 RMQ_OPS_ADDR=:20884
EXPOSE 10081 20884
HEALTHCHECK --interval=5s --start-period=1m CMD ["rmq-cms", "--check-ready"]
ENTRYPOINT ["rmq-cms"]

FROM base AS rmq
COPY --from=dist /bin/rmq /usr/local/bin/
ENV RMQ_DATA=/data RMQ_RPC_ADDR=:20881 RMQ_HTTP_ADDR=:10081 RMQ_OPS_ADDR=:20882
EXPOSE 10081 20881 20882
VOLUME /data
# It reads no settings file, so that it also serves a container that runs `rmq relay`.
HEALTHCHECK --interval=5s --start-period=1m CMD ["rmq", "serve", "--check-ready", "--config="]
ENTRYPOINT ["rmq"]
CMD ["serve"]
