# One node of a region's three-node PostgreSQL group. docs/deployment.md lists the variables that
# give each node its name, its addresses and its passwords.

bootstrap:
  dcs:
    # A commit returns once the leader and either standby have it on disk, and never before.
    synchronous_mode: quorum
    synchronous_mode_strict: true
    synchronous_node_count: 1

    # The shortest lease that Patroni allows. A leader whose machine is gone is replaced after it.
    ttl: 20
    loop_wait: 2
    retry_timeout: 5
    # If only PostgreSQL has crashed, promote a standby and do not wait for its recovery.
    primary_start_timeout: 0

    postgresql:
      use_pg_rewind: true
      use_slots: true
      parameters:
        max_connections: 200
        synchronous_commit: "on"
        # In force from the first second, before Patroni has named the standbys.
        synchronous_standby_names: "*"
        # Or a standby that stays away would fill the leader's disk.
        max_slot_wal_keep_size: 16GB

  initdb:
    - data-checksums
    - encoding: UTF8
    - locale: C

postgresql:
  remove_data_directory_on_diverged_timelines: true
  parameters:
    unix_socket_directories: ""
  pg_hba:
    - host all all all scram-sha-256
    - host replication all all scram-sha-256
