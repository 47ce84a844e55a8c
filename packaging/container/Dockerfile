# The official nginx image, with coldgate built for that image's own nginx. From the project's root:
#     docker build -f packaging/container/Dockerfile -t coldgate .
# NGINX_TAG is any Debian-based tag, such as 1.28.3 or stable.
ARG NGINX_TAG=1.28.3
ARG RUST_TAG=1-slim

FROM rust:${RUST_TAG} AS rust

FROM nginx:${NGINX_TAG} AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
ENV NGINX_SOURCE=/usr/src/nginx
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl make
# The image sets NGINX_VERSION.
RUN curl -fsSL -o /tmp/nginx.tar.gz "https://nginx.org/download/nginx-$NGINX_VERSION.tar.gz" \
    && mkdir -p "$NGINX_SOURCE" \
    && tar -xzf /tmp/nginx.tar.gz -C "$NGINX_SOURCE" --strip-components=1
WORKDIR /usr/src/coldgate
# The tools come before the sources, so that an edit does not install them again.
COPY scripts/install-missing.sh scripts/
RUN NGINX_BINARY=nginx scripts/install-missing.sh build
COPY . .
RUN make install PREFIX=/usr DESTDIR=/stage \
    && strip --strip-unneeded /stage/usr/bin/coldgate /stage/usr/lib/nginx/modules/ngx_http_coldgate_module.so

FROM nginx:${NGINX_TAG}
COPY --from=build /stage/usr /usr
RUN sed -i '1i load_module modules/ngx_http_coldgate_module.so;' /etc/nginx/nginx.conf && nginx -t
