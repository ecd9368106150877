# A delete is a write like any other, so a later update in another region beats it.
name: A closed account comes back
regions: [us-east-1, eu-west-1]
tables:
  accounts:
    partition_key: user
    items:
      - {user: ada, logins: 4}
steps:
  - isolate: eu-west-1
  - delete: {region: us-east-1, key: {user: ada}}
  - note: The condition does not help, as the item still exists where it is checked.
  - update: {region: eu-west-1, key: {user: ada}, add: {logins: 1}, if: exists}
  - heal
  - wait
  - expect: {item: {user: ada, logins: 5}}
  - expect: {lost_writes: 1}
---
name: With a marker that nothing else writes, it stays closed
regions: [us-east-1, eu-west-1]
tables:
  accounts:
    partition_key: user
    sort_key: part
    items:
      - {user: ada, part: activity, logins: 4}
steps:
  - note: Readers take an account with the marker as gone. A job deletes its other items later.
  - isolate: eu-west-1
  - put: {region: us-east-1, item: {user: ada, part: closed}}
  - update: {region: eu-west-1, key: {user: ada, part: activity}, add: {logins: 1}, if: exists}
  - heal
  - wait
  - expect: {item: {user: ada, part: closed}}
  - expect: {lost_writes: 0}
