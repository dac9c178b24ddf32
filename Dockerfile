# Untested: this image has never been built or run. See "Containers" in docs/server.md.
FROM python:3.13-slim AS build
RUN python -m venv /opt/retape
COPY pyproject.toml README.md LICENSE /src/
COPY retape /src/retape
RUN /opt/retape/bin/pip install --no-cache-dir /src

FROM python:3.13-slim
COPY --from=build /opt/retape /opt/retape
RUN useradd --create-home --uid 1000 retape && install -d -o retape -g retape /data
ENV PATH=/opt/retape/bin:$PATH
USER 1000
# Mount the folder that holds retape.yaml and the cassettes here.
WORKDIR /data
EXPOSE 8750
# The image has no curl. Unlike urllib, http.client ignores any proxy that the container is given.
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8750); c.request('GET', '/_retape/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["retape"]
CMD ["serve", "--host", "0.0.0.0"]
