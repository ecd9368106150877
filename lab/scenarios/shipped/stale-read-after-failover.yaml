# A region can fail with acknowledged writes still inside it. ConsistentRead does not reach them.
name: After a failover, the parcel goes to the old address
regions: [us-east-1, eu-west-1]
tables:
  customers:
    partition_key: id
    items:
      - {id: ada, address: Old Street}
steps:
  - pause: {from: us-east-1, to: eu-west-1}
  - update: {region: us-east-1, key: {id: ada}, set: {address: New Street}}
  - outage: us-east-1
  - get: {region: us-east-1, key: {id: ada}, fails: outage}
  - note: The application fails over, and reads with ConsistentRead.
  - expect: {region: eu-west-1, item: {id: ada, address: Old Street}}
  - heal
  - wait
  - expect: {item: {id: ada, address: New Street}}
---
name: With the version in the session, the stale copy is noticed
regions: [us-east-1, eu-west-1]
tables:
  customers:
    partition_key: id
    items:
      - {id: ada, address: Old Street, version: 1}
steps:
  - pause: {from: us-east-1, to: eu-west-1}
  - update: {region: us-east-1, key: {id: ada}, set: {address: New Street, version: 2}}
  - outage: us-east-1
  - get: {region: us-east-1, key: {id: ada}, fails: outage}
  - note: The client remembers that it wrote version 2, and acts on nothing older.
  - check: {region: eu-west-1, key: {id: ada}, if: {version: 2}, fails: condition}
  - heal
  - wait
  - check: {region: eu-west-1, key: {id: ada}, if: {version: 2}}
  - expect: {item: {id: ada, address: New Street, version: 2}}
