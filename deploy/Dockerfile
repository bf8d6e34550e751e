# From the repository's root: docker build -f deploy/Dockerfile --target rmq-service -t rmq-service .
# The targets are rmq-service, rmq-schedule, rmq-cms and, by default, rmq: all three in one process.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION="$VERSION" BIN=/out

# Alpine brings the public certificate authorities, and wget for the health check.
FROM alpine:3.22 AS base
RUN install -d -m 700 -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
HEALTHCHECK --interval=5s --start-period=1m CMD wget -q -O /dev/null "http://127.0.0.1:${RMQ_OPS_ADDR##*:}/readyz"

FROM base AS rmq-service
COPY --from=build /out/rmq-service /out/rmq /usr/local/bin/
ENV RMQ_DATA=/data RMQ_RPC_ADDR=:20881 RMQ_OPS_ADDR=:20882
EXPOSE 20881 20882
ENTRYPOINT ["rmq-service"]

FROM base AS rmq-schedule
COPY --from=build /out/rmq-schedule /usr/local/bin/
ENV RMQ_OPS_ADDR=:20883
EXPOSE 20883
ENTRYPOINT ["rmq-schedule"]

FROM base AS rmq-cms
COPY --from=build /out/rmq-cms /usr/local/bin/
ENV RMQ_HTTP_ADDR=:10081 RMQ_OPS_ADDR=:20884
EXPOSE 10081 20884
ENTRYPOINT ["rmq-cms"]

FROM base AS rmq
COPY --from=build /out/rmq /usr/local/bin/
ENV RMQ_DATA=/data RMQ_RPC_ADDR=:20881 RMQ_HTTP_ADDR=:10081 RMQ_OPS_ADDR=:20882
EXPOSE 10081 20881 20882
VOLUME /data
ENTRYPOINT ["rmq"]
CMD ["serve"]
