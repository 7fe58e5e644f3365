FROM rust:1.100-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM debian:bookworm-slim
# A pg_dump reads servers up to its own version. Debian's is too old, so it comes from PostgreSQL's own repository.
ARG PG_MAJOR=18
RUN export DEBIAN_FRONTEND=noninteractive \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates openssh-client postgresql-common \
    && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
    && apt-get install -y --no-install-recommends "postgresql-client-$PG_MAJOR" \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 offcut \
    && install -d -o offcut -g offcut /data
COPY --from=build /installed/bin/offcut /usr/local/bin/
USER offcut
WORKDIR /data
# `offcut serve` then keeps its state in /data/offcut.
ENV XDG_DATA_HOME=/data
EXPOSE 8484
ENTRYPOINT ["offcut"]
