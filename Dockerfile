FROM python:3.11.14-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/spectralift \
    && /opt/spectralift/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11.14-slim-trixie
# rasterio's wheel needs libexpat. Valkey serves the default command, which runs everything in one container.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 valkey-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home spectralift \
    && install --directory --owner spectralift --mode 700 /data
COPY --from=build /opt/spectralift /opt/spectralift
ENV PATH=/opt/spectralift/bin:$PATH \
    NUMBA_CACHE_DIR=/data/kernels \
    SPECTRALIFT_DATA_DIR=/data \
    SPECTRALIFT_HOST=0.0.0.0
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["spectralift", "serve"]
