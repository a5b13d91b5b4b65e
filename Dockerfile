# The image holds zedkube, on-host, CA certificates and the licence.
# `docker build .` compiles them here. `make image` compiles them outside and
# sets FILES=prebuilt, so it needs no registry.
ARG FILES=compiled

FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN make image-files ARCH=$TARGETARCH VERSION=$VERSION

FROM scratch AS compiled
COPY --from=build /src/bin/image/ /

FROM scratch AS prebuilt
COPY bin/image/ /

FROM $FILES
# on-host searches the same folders on the host.
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
LABEL org.opencontainers.image.source=https://github.com/zedkube/zedkube \
      org.opencontainers.image.licenses=Apache-2.0
ENTRYPOINT ["/usr/bin/zedkube"]
CMD ["run"]
