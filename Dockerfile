# docker build -t REGISTRY/daews:0.1.0 .
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ARG EXTRAS=kafka,postgres
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/daews \
    && python -m pip wheel --no-cache-dir --no-deps --wheel-dir dist . \
    && python -m pip --python /opt/daews/bin/python install --no-cache-dir "$(echo dist/*.whl)[${EXTRAS}]"

FROM ${BASE}
LABEL org.opencontainers.image.title="daews" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/daews /opt/daews
# The base has no bytecode, and a read-only root could not keep any, so each start would compile it again.
RUN python -m compileall -q -x 'site-packages|/tests?/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
    && install -d -o 65532 -g 65532 /var/lib/daews
ENV PATH=/opt/daews/bin:$PATH PYTHONUNBUFFERED=1
# The user has no entry in /etc/passwd, where libraries would look up its name and a home for their caches.
ENV USER=daews HOME=/var/lib/daews

# A number, as Kubernetes cannot tell that a name is not root. Only the working folder and /tmp are written to.
USER 65532:65532
WORKDIR /var/lib/daews
VOLUME /var/lib/daews
EXPOSE 9790 4317
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:9790'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["daews"]
CMD ["serve", "--host=0.0.0.0"]
