FROM postgres:17.6-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/patroni \
    && /opt/patroni/bin/pip install --no-cache-dir 'patroni[etcd3,psycopg3]==4.1.5'
COPY patroni.yml /etc/patroni.yml
ENV PATH=/opt/patroni/bin:$PATH
USER postgres
STOPSIGNAL SIGTERM
ENTRYPOINT ["patroni", "/etc/patroni.yml"]
CMD []
