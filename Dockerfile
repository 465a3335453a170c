# Any image with Python 3.11 or later, as python3, and its venv module.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS base
ENV PATH=/opt/graphkin/bin:$PATH \
    GRAPHKIN_KERNEL_DIR=/var/cache/graphkin \
    PYTHONUNBUFFERED=1
COPY deploy/entrypoint.sh /usr/local/bin/entrypoint.sh

FROM base AS build
ARG EXTRAS=chem,cluster,formats
ARG PIP_CERT
WORKDIR /source
COPY pyproject.toml requirements.txt README.md ./
COPY examples/compounds.json examples/
COPY client client
COPY kernels kernels
COPY service service
RUN python3 -m venv /opt/graphkin \
    && pip install --quiet --no-cache-dir --constraint requirements.txt ".[${EXTRAS}]"
# Compiling takes minutes, so a later build on this machine redoes only what has changed.
RUN --mount=type=cache,id=graphkin-kernels,target=/kernels \
    GRAPHKIN_KERNEL_DIR=/kernels entrypoint.sh graphkin compile \
    && cp -r /kernels /var/cache/graphkin

FROM base
RUN useradd --uid 10001 --user-group --create-home graphkin \
    && install -d -o graphkin -g graphkin -m 700 /data
COPY --from=build /opt/graphkin /opt/graphkin
COPY --from=build --chown=10001:10001 /var/cache/graphkin /var/cache/graphkin
# On this address the service starts only with GRAPHKIN_API_KEY or GRAPHKIN_NO_AUTH.
ENV GRAPHKIN_HOST=0.0.0.0 \
    GRAPHKIN_PORT=8000 \
    GRAPHKIN_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=180s CMD ["python3", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['GRAPHKIN_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["entrypoint.sh"]
CMD ["graphkin", "serve"]
