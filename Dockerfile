ARG BASE=docker.io/library/debian:bookworm-slim

# libcurl is for git over HTTPS. Debian's packages are left unpinned because its mirrors drop old versions.
FROM ${BASE} AS system
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libcurl3-gnutls python3-venv tini \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:/opt/ollama/bin:$PATH

# Behind a proxy that inspects TLS, build with --secret id=ca,src=BUNDLE. It stays out of the image.
FROM system AS dependencies
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install -y --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/* \
 && rm -f /usr/lib/git-core/git-daemon /usr/lib/git-core/git-http-* /usr/lib/git-core/git-imap-send \
          /usr/lib/git-core/git-shell /usr/lib/git-core/scalar
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
COPY requirements/runtime.txt /src/
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    python3 -m venv /opt/venv \
 && pip uninstall -y setuptools \
 && pip install --no-cache-dir --no-deps --require-hashes -r /src/runtime.txt

FROM dependencies AS ollama
WORKDIR /src
# Only what the installer needs, so that other edits keep this layer.
COPY gate/console.py gate/envfiles.py gate/errors.py gate/masking.py gate/text.py gate/
COPY gate/capture/masking.py gate/capture/
COPY gate/ollama/__init__.py gate/ollama/install.py gate/ollama/locks.py gate/ollama/
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    python -m gate.ollama.install /opt/ollama

FROM dependencies AS package
COPY . /src
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    pip install --no-cache-dir --no-deps --require-hashes -r /src/requirements/build.txt \
 && pip install --no-cache-dir --no-deps --no-build-isolation --prefix /package /src

# The agent's dependencies get an environment, and a pip, of their own.
FROM dependencies AS trimmed
RUN pip uninstall -y pip

FROM system
# git is copied, not installed: its package brings Perl, which nothing here runs.
COPY --from=dependencies /usr/bin/git /usr/bin/git
COPY --from=dependencies /usr/lib/git-core /usr/lib/git-core
COPY --from=dependencies /usr/share/git-core /usr/share/git-core
# The repository is a mount, and git refuses one that another user owns.
RUN git config --system safe.directory '*' && install -d -m 1777 /cache
COPY --from=ollama /opt/ollama /opt/ollama
COPY --from=trimmed /opt/venv /opt/venv
COPY --from=package /package /opt/venv
COPY entrypoint.py /opt/entrypoint.py
ENV GATE_HOME=/cache OLLAMA_NO_CLOUD=1 LANG=C.UTF-8
WORKDIR /work
ENTRYPOINT ["/opt/venv/bin/python", "-I", "/opt/entrypoint.py"]
