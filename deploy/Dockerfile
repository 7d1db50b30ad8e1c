# From the repository's root: docker build --file deploy/Dockerfile --tag profcoord .
FROM debian:12-slim AS build
WORKDIR /source
COPY deploy/setup.sh deploy/
RUN ["bash", "-ec", "source deploy/setup.sh; install_build_packages"]
# The code alone, so that a change to anything else compiles nothing.
COPY CMakeLists.txt CMakePresets.json ./
COPY cmake cmake
COPY common common
COPY proto proto
COPY agent agent
COPY coordinator coordinator
RUN cmake --preset release && cmake --build --preset release
COPY . .
RUN cmake --install build --strip --prefix /staged

FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libcjson1 \
        libcurl4 libelf1 libnng1 libprotobuf-c1 libsodium23 libsqlite3-0 libunwind8 libuv1 \
        libzstd1 \
    && rm -rf /var/lib/apt/lists/* && install --directory --owner 65534 /runs /home/profcoord
COPY --from=build /staged /usr/local
USER 65534
ENV HOME=/home/profcoord
WORKDIR /runs
EXPOSE 7763
CMD ["profcoord"]
