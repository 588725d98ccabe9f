# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v1.2.3 -t NAME .
# `make image` gives the same image with no engine: keep tools/image in step.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH scripts/build /out/taskwire

FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title=Taskwire org.opencontainers.image.licenses=Apache-2.0 org.opencontainers.image.version=$VERSION
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/taskwire /usr/local/bin/taskwire
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/taskwire"]
