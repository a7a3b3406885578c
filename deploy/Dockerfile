# Build from the root of the checkout: docker build --file deploy/Dockerfile --tag seamask:0.1.0 .
FROM nvcr.io/nvidia/tritonserver:26.12-py3

COPY . /opt/seamask/source
RUN /opt/seamask/source/deploy/install.sh /opt/seamask/venv /opt/tritonserver \
 && /opt/seamask/venv/bin/python -c "import tensorrt_bindings" \
 && install -d -o 1000 -g 1000 /var/cache/seamask

# Triton's Python backend finds its packages through the first python3 on PATH.
ENV PATH=/opt/seamask/venv/bin:$PATH \
    HOME=/tmp \
    SEAMASK_PLAN_CACHE=/var/cache/seamask
USER 1000:1000
EXPOSE 8000 8001 8002

# The metrics port opens once the models are warm, and is there with TLS too. A first start builds the plans.
HEALTHCHECK --start-period=30m --interval=10s --timeout=5s --retries=3 \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8002); c.request('GET', '/metrics'); exit(c.getresponse().status != 200)"]

ENTRYPOINT ["seamask", "serve", "--host", "0.0.0.0"]
CMD []
