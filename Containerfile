# An image of the binary. Run `npm run package` first; docs/install.md has the rest.

# Any Debian or Ubuntu with glibc 2.34 or later.
ARG BASE=debian:12-slim
FROM ${BASE}

RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates curl \
  && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/listingsd listingsd \
  && install -d -m 0750 -o listingsd -g listingsd /var/lib/listingsd \
  && mkdir /etc/listingsd

ARG ARCH=x64
COPY --chmod=755 dist/listingsd-linux-${ARCH} /usr/local/bin/listingsd

# The binary unpacks its SQLite addon when it first opens a database. Doing that now lets the root be read-only.
ENV PKG_NATIVE_CACHE_PATH=/usr/local/lib/listingsd
RUN listingsd demo >/dev/null && rm -r /tmp/listingsd-demo-*

ENV LISTINGSD_DB=/var/lib/listingsd/listingsd.db \
  LISTINGSD_LISTEN=0.0.0.0:8787 \
  HOME=/var/lib/listingsd \
  TMPDIR=/var/lib/listingsd
USER 10001:10001
WORKDIR /var/lib/listingsd
VOLUME /var/lib/listingsd
EXPOSE 8787

# Healthy means that webhooks are being kept. `status` would also fail for a destination that is down, and a proxy that
# drops unhealthy containers would then lose events.
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
  CMD curl --fail --silent --show-error --noproxy '*' "http://127.0.0.1:${LISTINGSD_LISTEN##*:}/healthz"

ENTRYPOINT ["listingsd"]
CMD ["serve"]
