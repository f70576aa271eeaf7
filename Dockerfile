FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -o /image/usr/bin/ \
      -ldflags="-s -w -X github.com/skidway/skidway/internal/version.Version=$VERSION" ./cmd/... && \
    install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt && \
    install -d -m 1777 /image/tmp && \
    install -d -m 0700 /state/skidway

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /state/ /var/lib/
USER 65532:65532
# A directory inside the volume, so that it can be private whoever owns the mount.
ENV SKIDWAY_DATA_DIR=/var/lib/skidway/data
VOLUME /var/lib/skidway
ENTRYPOINT ["/usr/bin/skidway"]
CMD ["run", "/etc/skidway/skidway.toml"]
