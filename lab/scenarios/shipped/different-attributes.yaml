# The last writer wins the whole item. Attributes are never merged.
name: A new phone number undoes a new email address
regions: [us-east-1, eu-west-1]
tables:
  profiles:
    partition_key: user
    items:
      - {user: ada, email: old@example.com, phone: 555-0100}
steps:
  - isolate: eu-west-1
  - update: {region: us-east-1, key: {user: ada}, set: {email: new@example.com}}
  - update: {region: eu-west-1, key: {user: ada}, set: {phone: 555-0199}}
  - heal
  - wait
  - expect: {item: {user: ada, email: old@example.com, phone: 555-0199}}
  - expect: {lost_writes: 1}
---
name: With an item for each field, both changes stay
regions: [us-east-1, eu-west-1]
tables:
  profiles:
    partition_key: user
    sort_key: field
    items:
      - {user: ada, field: email, value: old@example.com}
      - {user: ada, field: phone, value: 555-0100}
steps:
  - note: What changes separately is stored separately. One Query still reads the whole profile.
  - isolate: eu-west-1
  - update: {region: us-east-1, key: {user: ada, field: email}, set: {value: new@example.com}}
  - update: {region: eu-west-1, key: {user: ada, field: phone}, set: {value: 555-0199}}
  - heal
  - wait
  - expect:
      items:
        - {user: ada, field: email, value: new@example.com}
        - {user: ada, field: phone, value: 555-0199}
  - expect: {lost_writes: 0}
