# BUILDER needs a Go toolchain. RUNTIME needs nothing for Plyard itself, but a NodeManager's tasks
# see its image, so choose one that has what they run.
ARG BUILDER=golang:1.26
ARG RUNTIME=debian:stable-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=""
RUN CGO_ENABLED=0 go build -trimpath \
    -ldflags "-s -X github.com/plyard/plyard/cmd/internal/cli.version=${VERSION}" \
    -o /plyard ./cmd/plyard

FROM ${RUNTIME}
COPY --from=build /plyard /usr/local/bin/plyard
# A replica's ports, then a NodeManager's.
EXPOSE 7310 7311 7312 7312/udp 7313 7320 7322 7322/udp 7323
ENTRYPOINT ["/usr/local/bin/plyard"]
CMD ["help"]
