FROM python:3.13.7-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/globaltables \
    && /opt/globaltables/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.13.7-slim-bookworm
# For `up`, which runs a whole cluster in one container.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/globaltables /opt/globaltables
RUN useradd --uid 10001 --create-home globaltables
USER 10001
WORKDIR /home/globaltables
# A volume that is mounted there takes this folder's owner.
RUN mkdir -p .local/share/globaltables
ENV PATH=/opt/globaltables/bin:$PATH
ENTRYPOINT ["globaltables"]
CMD ["--help"]
