# A job, whose Python and source are nowhere but in its image.
FROM debian:12-slim AS job
RUN apt-get update && apt-get install --yes --no-install-recommends python3-minimal \
    && rm -rf /var/lib/apt/lists/*
COPY --chown=1234:1234 --chmod=600 train.py /app/
USER 1234:1234
# As a pod's sandbox, which is why pods name their command.
CMD ["sleep", "infinity"]

# A machine on which the programs are installed, and whose first process is systemd.
FROM profcoord:test AS systemd
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends curl python3-minimal sudo systemd \
    && rm -rf /var/lib/apt/lists/*
COPY train.py /app/
CMD ["/lib/systemd/systemd", "--unit=basic.target"]
