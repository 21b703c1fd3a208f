# One image for both servers, the gateway, training and the client. It runs `nearkin ARGUMENTS`.

ARG BASE=python:3.11-slim

# LightGBM, which trains the classifier's guide, needs OpenMP.
FROM ${BASE} AS base
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN python3 -m venv /opt/nearkin
ENV PATH=/opt/nearkin/bin:$PATH
WORKDIR /source
COPY . .
ARG EXTRAS=embeddings,postgres,tracing
RUN --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint constraints.txt ".[demo${EXTRAS:+,$EXTRAS}]"
# The tour trains and serves both models, which compiles their kernels. A live example needs more.
ENV NUMBA_CACHE_DIR=/opt/nearkin/kernels
RUN nearkin demo && python -c "import nearkin; \
    iris = nearkin.Classifier.train('iris', '/tmp/iris'); \
    row = {feature.name: 1 for feature in iris.info().features}; \
    iris.add_examples([row | {'species': 'new'}]); iris.classify(row)"
RUN install deploy/image/nearkin-* /opt/nearkin/bin && chmod -R a+rX /opt/nearkin/kernels

FROM base
RUN useradd --uid 10001 --user-group --home-dir /tmp nearkin \
    && install -d -o nearkin -g nearkin /var/lib/nearkin
COPY --from=build /opt/nearkin /opt/nearkin
ENV PATH=/opt/nearkin/bin:$PATH NEARKIN_HOME=/var/lib/nearkin NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:10001
WORKDIR /var/lib/nearkin
EXPOSE 50051 50052 8080
ENTRYPOINT ["nearkin-entry"]
CMD ["--help"]
