# Upstream's release image with the series applied. The image needs /bin/sh and GNU patch.
ARG BASE_IMAGE=parrot-fixture2
ARG BASE_TAG=v0.5.0
FROM ${BASE_IMAGE}:${BASE_TAG}

# The folder in the image that the patches' paths start from, such as site-packages.
ARG PATCH_DIR=/app
ENV PARROT_LEGACY=1

COPY series /usr/share/fork/series
COPY patches/ /usr/share/fork/patches/

# No fuzz and no skipping: a patch that does not fit fails the build.
RUN set -euf; \
    bom=$(printf '\357\273\277'); IFS=$(printf ' \t\r'); \
    while read -r name rest || [ -n "$name" ]; do \
        name=${name#"$bom"}; \
        case $name in ''|'#'*) continue ;; esac; \
        echo "applying $name"; \
        patch -d "$PATCH_DIR" -p1 ${rest%%#*} --fuzz=0 --force --binary --no-backup-if-mismatch \
            -i "/usr/share/fork/patches/$name"; \
    done </usr/share/fork/series
