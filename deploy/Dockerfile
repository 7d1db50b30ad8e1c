# From the repository's root: docker build --file deploy/Dockerfile --tag profcoord .
FROM debian:12-slim AS build
COPY . /source
RUN ["bash", "-ec", "source /source/deploy/setup.sh; build release"]
RUN cmake --install /source/build --strip --prefix /staged

FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libcjson1 \
        libcurl4 libelf1 libnng1 libprotobuf-c1 libsodium23 libsqlite3-0 libuv1 libzstd1 \
    && rm -rf /var/lib/apt/lists/* && install --directory --owner 65534 /runs /home/profcoord
COPY --from=build /staged /usr/local
USER 65534
ENV HOME=/home/profcoord
WORKDIR /runs
EXPOSE 7763
CMD ["profcoord"]
