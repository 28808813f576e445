# docker build -t verbena .
# packaging/kubernetes/verbena.yaml shows what the agent needs from its host.

FROM debian:12-slim AS build
COPY . /src
RUN /src/scripts/package

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/verbena_*.deb \
    && rm -rf /var/lib/apt/lists/*
ENTRYPOINT ["verbena"]
CMD ["--help"]
