# The fork's image: upstream's release image, with the series applied.
ARG BASE_IMAGE=parrot-upstream
ARG BASE_TAG=v0.3.0
FROM ${BASE_IMAGE}:${BASE_TAG}

# .dockerignore lets in only the series and the patches.
COPY . /fork
RUN sed 's/#.*//' /fork/series | while read -r name options; do \
        [ -z "$name" ] || patch --directory=/app -p1 $options --fuzz=0 --forward --batch \
            --no-backup-if-mismatch --input="/fork/patches/$name" || exit 1; \
    done
