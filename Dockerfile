FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN make dist PLATFORMS="linux-$TARGETARCH" VERSION="$VERSION"

FROM gcr.io/distroless/static-debian12:nonroot
ARG TARGETARCH
COPY --from=build /src/dist/ingestd-linux-$TARGETARCH /usr/local/bin/ingestd
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/ingestd"]
CMD ["run", "-c", "/etc/ingestd/ingestd.yaml"]
