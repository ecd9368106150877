# An expiry is a delete with a timestamp of its own, so it beats a renewal that it has not seen.
# Time to live is enabled late, to choose the moment of the sweep. On AWS that can be days away.
name: A renewed session expires anyway
regions: [us-east-1, eu-west-1]
tables:
  sessions:
    partition_key: id
    items:
      - {id: session-1, expires: !ago 1m}
steps:
  - isolate: eu-west-1
  - update: {region: eu-west-1, key: {id: session-1}, set: {expires: !in 1h}}
  - enable_ttl: {attribute: expires}
  - expect: {region: us-east-1, absent: {id: session-1}, within: 30s}
  - heal
  - wait
  - expect: {absent: {id: session-1}}
  - expect: {lost_writes: 1}
---
name: With a new item for each term, only the old one expires
regions: [us-east-1, eu-west-1]
tables:
  sessions:
    partition_key: id
    sort_key: {term: number}
    items:
      - {id: session-1, term: 1, expires: !ago 1m}
steps:
  - note: A session is alive while any of its terms is. No expiry time is ever changed.
  - isolate: eu-west-1
  - put: {region: eu-west-1, item: {id: session-1, term: 2, expires: !in 1h}}
  - enable_ttl: {attribute: expires}
  - expect: {region: us-east-1, absent: {id: session-1, term: 1}, within: 30s}
  - heal
  - wait
  - expect:
      items:
        - {id: session-1, term: 2, expires: !in 1h}
  - expect: {lost_writes: 0}
